#include "engine/body.h"

#include "base/files.h"
#include "pipeline/expand.h"

namespace holdfast {

Body make_body(const std::string& ledger, const Run& run, const Plan& plan, const Action& action,
               const Attempt& attempt) {
  const std::string& item = attempt.job.item;
  Body body{.version = attempt.version,
            .directory = parent_of(run.file),
            .command = command_line(action, run.params, item),
            .variables = job_variables(plan, action, run.params, item),
            .params = run_prefix(ledger, run.id),
            .outputs = output_paths(action, run.params, item),
            .timeout = action.timeout};
  body.variables.insert(body.variables.end(),
                        {fmt::format("HOLDFAST_RUN={}", run.id), "HOLDFAST_ACTION=" + action.name,
                         fmt::format("HOLDFAST_ATTEMPT={}", attempt.number),
                         "HOLDFAST_STARTED=" + format_utc(run.started.value_or(run.created))});
  return body;
}

}  // namespace holdfast
