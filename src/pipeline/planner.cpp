#include "pipeline/planner.h"

#include <algorithm>

#include "pipeline/substitute.h"

namespace holdfast {
namespace {

void check_items(const Action& action, const Action& origin) {
  if (!origin.for_each) {
    throw Mistake{action.for_each.value().where, "'{}' has no for_each, and so no items",
                  origin.name};
  }
  if (origin.for_each->source == ItemSource::lines &&
      std::ranges::any_of(action.locks, [](const auto& lock) { return mentions(lock, kItem); })) {
    throw Mistake{action.locks_where,
                  "${{item}} has no value in locks: they are taken before the lines are read"};
  }
}

// Whether the jobs of `step` wait, item by item, for those of `earlier`.
bool draws_on(const Plan& plan, const Step& step, StepId earlier) {
  if (plan.steps[earlier].origin != step.origin) return false;
  auto link = step.source();
  while (link && *link > earlier) link = plan.steps[*link].source();
  return link == earlier;
}

// Turns the edges to `source`, and to where that has its items from, into edges between jobs.
void split_by_item(const Plan& plan, Step& step, StepId source) {
  const Step& direct = plan.steps[source];
  if (direct.action->enabled) {
    step.item_needs = {source};
  } else if (direct.source()) {
    std::erase(step.after, source);
    std::erase(step.needs, source);
    step.after.insert(step.after.end(), direct.after.begin(), direct.after.end());
    step.needs.insert(step.needs.end(), direct.needs.begin(), direct.needs.end());
    step.item_needs = direct.item_needs;
  }
  std::erase_if(step.after, [&](StepId earlier) { return draws_on(plan, step, earlier); });
  std::erase_if(step.needs, [&](StepId need) {
    if (!draws_on(plan, step, need)) return false;
    if (need != step.source()) step.item_needs.push_back(need);
    return true;
  });
}

}  // namespace

Strings action_names(const PipelineFile& file) {
  Strings names;
  for (const auto& action : file.actions) names.push_back(action->name);
  return names;
}

Planner& Planner::add(const Stages& stages) {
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

Plan Planner::finish(const IsMet& is_met, ItemEdges edges) {
  for (Vertex& vertex : vertices_) {
    vertex.step.met = vertex.step.action && is_met(*vertex.step.action, vertex.named);
  }
  Plan plan{.env = file_.env};
  for (StepId root = 0; root < count(); ++root) place(root, plan, edges);
  for (const Step& step : plan.steps) {
    if (!step.has_jobs() || step.action->executor == kLocalExecutor) continue;
    plan.executors.insert(*file_.executors.find(step.action->executor));
  }
  return plan;
}

StepId Planner::join_steps(std::vector<StepId> steps) {
  if (steps.size() == 1) return steps[0];
  vertices_.push_back({.step = {.after = std::move(steps)}});
  return count() - 1;
}

StepId Planner::include(const Reference& entry, const std::vector<StepId>& floor) {
  StepId next = count();
  const StepId id = vertex_for(entry, floor);
  for (; next < count(); ++next) {
    const ActionPtr action = vertices_[next].step.action;
    const auto need = [&](const Reference& reference) {
      const StepId needed = vertex_for(reference, floor);
      vertices_[next].step.after.push_back(needed);
      vertices_[next].step.needs.push_back(needed);
      return needed;
    };
    std::ranges::for_each(action->needs, need);
    if (const auto& each = action->for_each; each && each->source == ItemSource::action) {
      const StepId source = need({each->values.at(0), each->where});
      vertices_[next].source = source;
    }
  }
  return id;
}

StepId Planner::vertex_for(const Reference& reference, const std::vector<StepId>& floor) {
  const auto found = file_.action_named.find(reference.name);
  if (found == file_.action_named.end()) {
    throw Mistake{reference.where, "there is no action '{}'{}", reference.name,
                  suggestion(reference.name, action_names(file_))};
  }
  const auto [entry, fresh] = ids_.emplace(found->second.get(), count());
  if (fresh) vertices_.push_back({.step = {found->second, floor}, .where = reference.where});
  return entry->second;
}

void Planner::place(StepId root, Plan& plan, ItemEdges edges) {
  if (vertices_[root].placed) return;
  std::vector<StepId> path{root};
  while (!path.empty()) {
    Vertex& vertex = vertices_[path.back()];
    vertex.on_path = true;
    if (vertex.edges_walked == vertex.step.after.size()) {
      append(vertex, plan, edges);
      path.pop_back();
      continue;
    }
    const StepId edge = vertex.step.after[vertex.edges_walked];
    if (vertices_[edge].placed) {
      ++vertex.edges_walked;
    } else if (vertices_[edge].on_path) {
      throw cycle({std::ranges::find(path, edge), path.end()});
    } else {
      path.push_back(edge);
    }
  }
}

void Planner::append(Vertex& vertex, Plan& plan, ItemEdges edges) {
  Step step = std::move(vertex.step);
  vertex.placed = step.origin = static_cast<StepId>(plan.steps.size());
  for (auto* ids : {&step.after, &step.needs}) {
    for (StepId& id : *ids) id = vertices_[id].placed.value();
  }
  if (vertex.source) {
    const StepId source = vertices_[*vertex.source].placed.value();
    step.origin = plan.steps[source].origin;
    if (edges == ItemEdges::by_item) split_by_item(plan, step, source);
  }
  plan.steps.push_back(std::move(step));
  if (const ActionPtr& action = plan.steps.back().action; action && action->for_each) {
    check_items(*action, plan.origin_of(*vertex.placed));
  }
}

Mistake Planner::cycle(std::span<const StepId> loop) const {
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

}  // namespace holdfast
