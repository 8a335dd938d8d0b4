#pragma once

#include "cli/project.h"
#include "report/describe.h"

namespace holdfast {

// What went wrong in a run.
struct Failures {
  Failures(Project& project, const Run& run, std::size_t most_shown);

  // Of all its jobs.
  Census census;
  // The first that failed.
  std::vector<Job> shown;
  // For each of those, a blank line, its reason and the end of its log. Empty if there is none.
  std::string text;
};

}  // namespace holdfast
