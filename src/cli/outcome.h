#pragma once

#include "cli/project.h"

// How a command tells of one run.
namespace holdfast {

// For a run that has ended or lost its leader: says how it went, with each failure's reason, the
// end of its log and the command to go on with. Gives the exit code that `run` has for it.
Exit report_outcome(Project& project, const Run& run);

Exit exit_for(RunState state);

// Sleeps until the run has ended or lost its leader, or until `deadline`.
Run await_run(Project& project, RunId id, Instant deadline);
// The same, for a run that may be deleted meanwhile.
std::optional<Run> await_run_if_any(Project& project, RunId id, Instant deadline);
bool has_outcome(const Run& run);

// The object of `status RUN --json`.
void print_run_json(Project& project, const Run& run);
void print_run_id(const Project& project, RunId id);
void print_run_ids(const Project& project, const std::vector<RunId>& ids);

}  // namespace holdfast
