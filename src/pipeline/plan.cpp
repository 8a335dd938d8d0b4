#include "pipeline/plan.h"

#include <algorithm>
#include <unordered_set>

#include "pipeline/planner.h"

namespace holdfast {
namespace {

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

std::vector<bool> steps_from(const Plan& plan, const Strings& names) {
  std::vector<bool> reached;
  for (const Step& step : plan.steps) {
    const auto is_reached = [&](StepId earlier) -> bool { return reached[earlier]; };
    reached.push_back((step.action && std::ranges::count(names, step.action->name) > 0) ||
                      std::ranges::any_of(step.after, is_reached) ||
                      std::ranges::any_of(step.item_needs, is_reached));
  }
  return reached;
}

// The hooks of these pipelines for one ending, in order and each once.
Stages hook_stages(const std::vector<const Pipeline*>& pipelines, Ending ending) {
  Stages stages;
  std::unordered_set<std::string> seen;
  const auto take = [&](Stages Pipeline::* kind) {
    for (const Pipeline* pipeline : pipelines) {
      for (std::vector<Reference> stage : pipeline->*kind) {
        std::erase_if(stage, [&](const Reference& hook) { return !seen.insert(hook.name).second; });
        if (!stage.empty()) stages.push_back(std::move(stage));
      }
    }
  };
  if (ending == Ending::succeeded) take(&Pipeline::on_success);
  if (ending == Ending::failed) take(&Pipeline::on_failure);
  take(&Pipeline::finally);
  return stages;
}

Plan plan_hooks(const PipelineFile& file, const Stages& stages, const Plan& main) {
  if (stages.empty()) return {};
  std::unordered_set<const Action*> own;
  for (const Step& step : main.steps) own.insert(step.action.get());
  const auto is_met = [&](const Action& action, bool named) {
    if (named && own.contains(&action)) {
      throw Mistake{
          action.where,
          "'{}' is both a hook and one of the run's own actions; a run has each action once",
          action.name};
    }
    return own.contains(&action) || (main.choice.only && !named);
  };
  // No item that fails may hold up the hooks that follow.
  Plan plan = Planner{file}.add(stages).finish(is_met, Planner::ItemEdges::whole);
  for (Step& step : plan.steps) step.forced = true;
  return std::ranges::any_of(plan.steps, &Step::has_jobs) ? plan : Plan{};
}

Plan plan_targets(const PipelineFile& file, const Strings& targets, const Choice& choice) {
  Planner planner{file};
  if (targets.empty()) planner.add(all_actions(file));
  for (const auto& target : targets) planner.add(stages_of(file, target));
  Plan plan = planner.finish([&](const Action&, bool named) { return choice.only && !named; },
                             Planner::ItemEdges::by_item);
  plan.choice = choice;
  const std::vector<bool> forced = steps_from(plan, choice.from);
  for (StepId id = 0; id < plan.steps.size(); ++id)
    plan.steps[id].forced = choice.force || forced[id];

  const auto pipelines = pipelines_among(file, targets);
  std::vector<Plan> hooks;
  for (const Ending ending : {Ending::succeeded, Ending::failed, Ending::cancelled}) {
    hooks.push_back(plan_hooks(file, hook_stages(pipelines, ending), plan));
  }
  if (!hooks[0].steps.empty() || !hooks[1].steps.empty()) plan.hooks = std::move(hooks);
  return plan;
}

}  // namespace

const Plan& Plan::hooks_after(Ending ending) const {
  static const Plan none;
  return hooks.empty() ? none : hooks.at(static_cast<std::size_t>(ending));
}

Strings target_names(const PipelineFile& file) {
  Strings names = pipeline_names(file);
  std::ranges::move(action_names(file), std::back_inserter(names));
  return names;
}

std::vector<const Pipeline*> pipelines_among(const PipelineFile& file, const Strings& targets) {
  std::vector<const Pipeline*> pipelines;
  for (const auto& target : targets) {
    const auto found = std::ranges::find(file.pipelines, target, &Pipeline::name);
    if (found != file.pipelines.end()) pipelines.push_back(&*found);
  }
  return pipelines;
}

Strings targets_or_default(const PipelineFile& file, Strings targets) {
  if (!targets.empty()) return targets;
  if (file.pipelines.size() > 1) {
    throw usage_error("name what to run; {} has the pipelines {}", file.path,
                      join_some(pipeline_names(file)));
  }
  return pipeline_names(file);
}

Plan make_plan(const PipelineFile& file, const Strings& targets, const Choice& choice) {
  try {
    return plan_targets(file, targets, choice);
  } catch (const Mistake& mistake) {
    throw mistake.in(file.path);
  }
}

void check_order(const PipelineFile& file) { plan_targets(file, {}, {}); }

Strings actions_of(const Plan& plan) {
  Strings actions;
  for (const Step& step : plan.steps) {
    if (step.has_jobs()) actions.push_back(step.action->name);
  }
  return actions;
}

Strings actions_from(const Plan& plan, const Strings& names) {
  const std::vector<bool> reached = steps_from(plan, names);
  Strings actions;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    if (reached[id] && plan.steps[id].has_jobs()) actions.push_back(plan.steps[id].action->name);
  }
  return actions;
}

}  // namespace holdfast
