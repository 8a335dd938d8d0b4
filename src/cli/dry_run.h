#pragma once

#include "cli/project.h"
#include "engine/draft.h"

namespace holdfast {

// Prints the locks that the draft would take and the jobs that it would run, in order. Changes
// nothing.
void print_dry_run(Project& project, const Blueprint& blueprint, const Draft& draft);

}  // namespace holdfast
