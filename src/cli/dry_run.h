#pragma once

#include "cli/project.h"
#include "engine/draft.h"

namespace holdfast {

// Prints the locks that the draft would take and what it would do with each job, in order, and why.
// Changes nothing.
void print_dry_run(Project& project, const Blueprint& blueprint, const Draft& draft);

}  // namespace holdfast
