#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "report/json.h"

namespace holdfast::verbs {

Exit check(Project& project) {
  const PipelineFile& file = project.file();
  if (project.json()) {
    print_line(dump({{"file", file.path},
                     {"valid", true},
                     {"actions", file.actions.size()},
                     {"pipelines", file.pipelines.size()}}));
  } else if (!project.quiet()) {
    print_line(fmt::format("{} is valid: {}, {}", file.path,
                           count_of(file.actions.size(), "action"),
                           count_of(file.pipelines.size(), "pipeline")));
  }
  return Exit::ok;
}

}  // namespace holdfast::verbs
