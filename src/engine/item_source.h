#pragma once

#include "engine/services.h"
#include "pipeline/items.h"

namespace holdfast {

struct FoundItems {
  Items items;
  // The text of a file of lines that was read just now, and must be kept in the ledger, under the
  // name of the step's origin.
  std::optional<std::string> fresh_lines;
  // How many lines of it came twice.
  std::size_t repeats = 0;
};

// The items of a step as far as they are known without reading a file. `jobs` may be null.
std::optional<Items> settled_items(JobBook* jobs, const Run& run, const Plan& plan, StepId step);

// Throws a usage error if the run was asked for an item that none of its actions has, as far as
// that can be told. `fresh` are the items of the step `origin`, if they have just been read.
void check_chosen_items(JobBook* jobs, const Run& run, const Plan& plan,
                        const Items* fresh = nullptr, StepId origin = 0);

// The items of a step that has become ready. `other_jobs` is how many the run has besides. A
// usage error means that the step can never run; any other Error, that this must be tried again.
FoundItems find_items(Machine& machine, JobBook* jobs, const Run& run, const Plan& plan,
                      StepId step, std::size_t other_jobs);

}  // namespace holdfast
