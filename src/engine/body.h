#pragma once

#include "pipeline/plan.h"
#include "ports/machine.h"

// What a worker needs to run an attempt. These throw a usage error if it can never be run.
namespace holdfast {

struct BodyParts {
  const std::string& ledger;
  const Run& run;
  const Plan& plan;
  const Action& action;
  const Attempt& attempt;
  // What its needs pass on.
  const Params& values;
  // Only for a hook.
  const std::optional<std::string>& summary;
};

Body make_local_body(const BodyParts& parts);
// Also puts in `store` the files that the executor's nodes cannot see for themselves.
Body make_remote_body(const BodyParts& parts, const Executor& executor, Machine& machine,
                      JobStore& store);

}  // namespace holdfast
