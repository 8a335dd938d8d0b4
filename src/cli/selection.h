#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/project.h"

// Which runs a command means. Naming one that does not exist is a usage error.
namespace holdfast {

// An id, `last`, or `key:KEY`.
Run named_run(Project& project, const std::string& name);

// From --state, --target and --since; nothing if none is set.
std::optional<RunFilter> run_filter(const Project& project);

// The runs that the operands name or, with none, that the filter selects, oldest first. Nothing if
// the command has neither.
std::optional<std::vector<RunId>> selected_runs(Project& project);

}  // namespace holdfast
