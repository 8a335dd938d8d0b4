#pragma once

#include <string_view>

#include "pipeline/items.h"
#include "pipeline/plan.h"

// What a plan comes to, once its parameters are known.
namespace holdfast {

// The items of a step, as far as the run was asked for them. Nothing if they come from a file.
// Throws a Mistake.
std::optional<Items> known_items(const Plan& plan, StepId step, const Params& params);
// The same for `all` that a file lists.
Items chosen_items(const Plan& plan, Items all);

// The names that a run must hold, in the plan's order and each once. Throws a Mistake.
Strings lock_names(const Plan& plan, const Params& params);

// The jobs of a run, with one for each action whose items come from a file. Throws a Mistake.
std::size_t count_jobs(const Plan& plan, const Params& params);

// The program and arguments of one job. No value is ever pasted into a script.
Strings command_line(const Action& action, const Params& params, std::string_view item);

// `command`, started by a script that gives it the action's secrets and masks them in its output.
Strings with_secrets(Strings command, const Action& action, const Params& params,
                     std::string_view item);

// NAME=VALUE for the parameters, `env`, the `values` that its needs passed on, and the item. A
// parameter that is too large for the environment gives NAME alone.
Strings job_variables(const Plan& plan, const Action& action, const Params& params,
                      const Params& values, std::string_view item);

// The file that an action's items come from, as written.
std::string lines_path(const Action& action, const Params& params);

Strings output_paths(const Action& action, const Params& params, std::string_view item);
Strings file_paths(const Action& action, const Params& params, std::string_view item);

}  // namespace holdfast
