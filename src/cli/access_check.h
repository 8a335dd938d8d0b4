#pragma once

#include <vector>

#include "aws/access.h"
#include "cli/project.h"

namespace holdfast {

struct AccessReport {
  // "executor NAME" or "intake NAME".
  std::string subject;
  std::vector<aws::Access> findings;
};

// Tries what each executor and intake of the file needs. It starts nothing and takes no message.
std::vector<AccessReport> check_access(Project& project);

}  // namespace holdfast
