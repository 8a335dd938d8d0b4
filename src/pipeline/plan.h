#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/definition.h"

namespace holdfast {

using StepId = std::uint32_t;

struct Step {
  // Null for a step that only joins others, so that two wide stages need not be linked pair by
  // pair.
  ActionPtr action;
  // The steps that must be done first. All stand earlier in the plan.
  std::vector<StepId> after;

  [[nodiscard]] bool has_jobs() const { return action && action->enabled; }
};

// What a run does: the actions of its targets and all that they need, in an order that works.
struct Plan {
  Variables env;
  // Those that its actions use, but for the local one.
  Executors executors;
  std::vector<Step> steps;
};

// Its pipelines and actions.
Strings target_names(const PipelineFile& file);

// `targets`, or with none the only pipeline. Stays empty, for all actions, if there is no pipeline.
Strings targets_or_default(const PipelineFile& file, Strings targets);

// Throws a usage error for an unknown target, or an order that contradicts `needs`.
Plan make_plan(const PipelineFile& file, const Strings& targets);

// Throws a Mistake for an unknown name or a cycle, anywhere in the file.
void check_order(const PipelineFile& file);

}  // namespace holdfast
