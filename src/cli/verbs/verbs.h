#pragma once

#include "base/error.h"

namespace holdfast {

class Project;

// One file each. See cli/options.cpp for what they take.
namespace verbs {

Exit cancel(Project& project);
Exit check(Project& project);
Exit gc(Project& project);
Exit init(Project& project);
Exit intake(Project& project);
Exit list(Project& project);
Exit locks(Project& project);
Exit logs(Project& project);
Exit migrate(Project& project);
Exit pool(Project& project);
Exit resume(Project& project);
Exit run(Project& project);
Exit serve(Project& project);
Exit status(Project& project);
Exit submit(Project& project);
Exit wait(Project& project);

}  // namespace verbs
}  // namespace holdfast
