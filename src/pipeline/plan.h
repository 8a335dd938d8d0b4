#pragma once

#include <optional>
#include <vector>

#include "pipeline/definition.h"

namespace holdfast {

using StepId = std::uint32_t;

// The steps that it names all stand earlier in the plan.
struct Step {
  // Null for a step that only joins others, so that two wide stages need not be linked pair by
  // pair.
  ActionPtr action;
  // Those that must be done first.
  std::vector<StepId> after;
  // Those of them that it needs, rather than merely follows.
  std::vector<StepId> needs;
  // Those of which each job needs only the job for its own item. The first comes after the rest.
  std::vector<StepId> item_needs;
  // The step whose for_each lists its items: itself, unless it takes another action's.
  StepId origin = 0;
  // It is taken as done, and is here only for its items and its past.
  bool met = false;
  // Its jobs run even if they could be reused.
  bool forced = false;

  [[nodiscard]] bool has_jobs() const { return action && action->enabled && !met; }
  [[nodiscard]] bool reuses() const { return has_jobs() && action->reuse && !forced; }
  // The step that its jobs wait for item by item.
  [[nodiscard]] std::optional<StepId> source() const {
    return item_needs.empty() ? std::nullopt : std::optional{item_needs.front()};
  }
};

// What was asked of a run, besides its targets and parameters.
struct Choice {
  // What the targets need is taken as met.
  bool only = false;
  // Nothing is reused.
  bool force = false;
  // Nothing is reused from these actions on.
  Strings from;
  // Unless this is empty, no other item gets a job.
  Strings items;
  // The pipeline whose schedule made the run, if one did.
  std::string schedule;
};

// How a run's own jobs went.
enum class Ending : std::uint8_t { succeeded, failed, cancelled };
constexpr auto names(Ending /*unused*/) { return std::array{"succeeded", "failed", "cancelled"}; }

// What a run does: the actions of its targets and all that they need, in an order that works.
struct Plan {
  Variables env;
  // Those that its actions use, but for the local one.
  Executors executors;
  std::vector<Step> steps;
  Choice choice;
  // One for each Ending, or none at all.
  std::vector<Plan> hooks;

  // It has no steps if nothing is to run.
  [[nodiscard]] const Plan& hooks_after(Ending ending) const;
  [[nodiscard]] const Action& origin_of(StepId step) const {
    return *steps[steps[step].origin].action;
  }
};

// Its pipelines and actions.
Strings target_names(const PipelineFile& file);
std::vector<const Pipeline*> pipelines_among(const PipelineFile& file, const Strings& targets);

// `targets`, or with none the only pipeline. Stays empty, for all actions, if there is no pipeline.
Strings targets_or_default(const PipelineFile& file, Strings targets);

// Throws a usage error for an unknown target, or an order that contradicts `needs`.
Plan make_plan(const PipelineFile& file, const Strings& targets, const Choice& choice = {});

// Throws a Mistake for an unknown name or a cycle among the file's actions.
void check_order(const PipelineFile& file);

// The actions that have jobs.
Strings actions_of(const Plan& plan);
// Those of them that are among `names`, or come after any that is.
Strings actions_from(const Plan& plan, const Strings& names);

}  // namespace holdfast
