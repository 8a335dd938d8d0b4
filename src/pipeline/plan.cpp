#include "pipeline/plan.h"

#include <algorithm>
#include <span>

namespace holdfast {
namespace {

Strings action_names(const PipelineFile& file) {
  Strings names;
  for (const auto& action : file.actions) names.push_back(action->name);
  return names;
}

Strings pipeline_names(const PipelineFile& file) {
  Strings names;
  for (const auto& pipeline : file.pipelines) names.push_back(pipeline.name);
  return names;
}

Stages all_actions(const PipelineFile& file) {
  Stages stages(1);
  for (const auto& action : file.actions) stages[0].push_back({action->name, action->where});
  return stages;
}

Stages stages_of(const PipelineFile& file, const std::string& target) {
  if (const auto found = file.action_named.find(target); found != file.action_named.end()) {
    return {{{target, found->second->where}}};
  }
  const auto pipeline = std::ranges::find(file.pipelines, target, &Pipeline::name);
  if (pipeline != file.pipelines.end()) return pipeline->stages;
  std::string hint = suggestion(target, target_names(file));
  if (target.find('=') != std::string::npos) hint = "; a parameter needs -p before it";
  if (parse_duration(target)) hint = "; a limit on waiting is written --wait=" + target;
  throw usage_error("{} has no pipeline or action '{}'{}", file.path, printable(target), hint);
}

// Gathers targets into a graph, and sorts it. Nothing here recurses: a chain may be 100,000 long.
class Planner {
 public:
  explicit Planner(const PipelineFile& file) : file_(file) {}

  // Adds a target, to run after those added before. An action that they named runs only once, with
  // them, so it is a cycle if this target has anything new before it.
  Planner& add(const Stages& stages) {
    std::vector<StepId> earlier_stage;
    for (const auto& stage : stages) {
      std::vector<StepId> floor = earlier_stage;
      floor.insert(floor.end(), earlier_targets_.begin(), earlier_targets_.end());
      std::vector<StepId> members;
      for (const Reference& entry : stage) {
        const StepId known = count();
        const StepId id = include(entry, floor);
        Vertex& vertex = vertices_[id];
        if (id < known) {
          const auto& before = vertex.named ? earlier_stage : floor;
          vertex.step.after.insert(vertex.step.after.end(), before.begin(), before.end());
        }
        vertex.named = true;
        vertex.where = entry.where;
        members.push_back(id);
      }
      earlier_stage = {join_steps(std::move(members))};
    }
    earlier_targets_.push_back(earlier_stage.at(0));
    earlier_targets_ = {join_steps(earlier_targets_)};
    return *this;
  }

  Plan finish() {
    Plan plan{.env = file_.env};
    for (StepId root = 0; root < count(); ++root) place(root, plan);
    for (const Step& step : plan.steps) {
      if (!step.has_jobs() || step.action->executor == kLocalExecutor) continue;
      plan.executors.insert(*file_.executors.find(step.action->executor));
    }
    return plan;
  }

 private:
  struct Vertex {
    Step step;
    Position where;
    bool named = false;
    bool on_path = false;
    std::size_t edges_walked = 0;
    std::optional<StepId> placed;
  };

  [[nodiscard]] StepId count() const { return static_cast<StepId>(vertices_.size()); }

  StepId join_steps(std::vector<StepId> steps) {
    if (steps.size() == 1) return steps[0];
    vertices_.push_back({.step = {.after = std::move(steps)}});
    return count() - 1;
  }

  // Brings in an action and all that it needs. Whatever is new starts after `floor`.
  StepId include(const Reference& entry, const std::vector<StepId>& floor) {
    StepId next = count();
    const StepId id = vertex_for(entry, floor);
    for (; next < count(); ++next) {
      const ActionPtr action = vertices_[next].step.action;
      for (const Reference& need : action->needs) {
        const StepId needed = vertex_for(need, floor);
        vertices_[next].step.after.push_back(needed);
      }
    }
    return id;
  }

  StepId vertex_for(const Reference& reference, const std::vector<StepId>& floor) {
    const auto found = file_.action_named.find(reference.name);
    if (found == file_.action_named.end()) {
      throw Mistake{reference.where, "there is no action '{}'{}", reference.name,
                    suggestion(reference.name, action_names(file_))};
    }
    const auto [entry, fresh] = ids_.emplace(found->second.get(), count());
    if (fresh) vertices_.push_back({.step = {found->second, floor}, .where = reference.where});
    return entry->second;
  }

  void place(StepId root, Plan& plan) {
    if (vertices_[root].placed) return;
    std::vector<StepId> path{root};
    while (!path.empty()) {
      Vertex& vertex = vertices_[path.back()];
      vertex.on_path = true;
      if (vertex.edges_walked == vertex.step.after.size()) {
        vertex.placed = static_cast<StepId>(plan.steps.size());
        plan.steps.push_back(std::move(vertex.step));
        path.pop_back();
        continue;
      }
      StepId& edge = vertex.step.after[vertex.edges_walked];
      if (const auto placed = vertices_[edge].placed) {
        edge = *placed;
        ++vertex.edges_walked;
      } else if (vertices_[edge].on_path) {
        throw cycle({std::ranges::find(path, edge), path.end()});
      } else {
        path.push_back(edge);
      }
    }
  }

  // Each step of `loop` waits for the next, and the last for the first.
  [[nodiscard]] Mistake cycle(std::span<const StepId> loop) const {
    constexpr std::size_t kMostShown = 40;
    Strings names;
    Position where;
    for (const StepId id : loop) {
      if (const ActionPtr& action = vertices_[id].step.action) {
        names.push_back(action->name);
        where = vertices_[id].where;
      }
    }
    if (names.size() > kMostShown) {
      names.resize(kMostShown);
      names.emplace_back("...");
    }
    return {where, "cycle: {} -> {} (each waits for the next, by needs or by the order given)",
            join(names, " -> "), names.at(0)};
  }

  const PipelineFile& file_;
  std::vector<Vertex> vertices_;
  std::unordered_map<const Action*, StepId> ids_;
  // Empty, or the one step that ends the targets so far.
  std::vector<StepId> earlier_targets_;
};

}  // namespace

Strings target_names(const PipelineFile& file) {
  Strings names = pipeline_names(file);
  std::ranges::move(action_names(file), std::back_inserter(names));
  return names;
}

Strings targets_or_default(const PipelineFile& file, Strings targets) {
  if (!targets.empty()) return targets;
  if (file.pipelines.size() > 1) {
    throw usage_error("name what to run; {} has the pipelines {}", file.path,
                      join_some(pipeline_names(file)));
  }
  return pipeline_names(file);
}

Plan make_plan(const PipelineFile& file, const Strings& targets) {
  try {
    Planner planner{file};
    if (targets.empty()) planner.add(all_actions(file));
    for (const auto& target : targets) planner.add(stages_of(file, target));
    return planner.finish();
  } catch (const Mistake& mistake) {
    throw mistake.in(file.path);
  }
}

void check_order(const PipelineFile& file) {
  Planner{file}.add(all_actions(file)).finish();
  for (const Pipeline& pipeline : file.pipelines) Planner{file}.add(pipeline.stages).finish();
}

}  // namespace holdfast
