#pragma once

#include "pipeline/plan.h"
#include "ports/exchange.h"

namespace holdfast {

// What a worker needs to run this attempt.
Body make_body(const std::string& ledger, const Run& run, const Plan& plan, const Action& action,
               const Attempt& attempt);

}  // namespace holdfast
