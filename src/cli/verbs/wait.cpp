#include "cli/outcome.h"
#include "cli/selection.h"
#include "cli/verbs/verbs.h"

namespace holdfast::verbs {

Exit wait(Project& project) {
  const RunId id = named_run(project, project.operands().front()).id;
  return report_outcome(project, await_run(project, id, kNever));
}

}  // namespace holdfast::verbs
