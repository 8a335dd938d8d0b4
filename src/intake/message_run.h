#pragma once

#include "aws/sqs.h"
#include "engine/draft.h"

namespace holdfast {

struct Taken {
  RunId run = 0;
  // Why the message became a failed run; empty if it did not, or had before.
  std::string fault;
};

// Makes a run of a message, in the open transaction: a queued one or, if the message is malformed
// or its key names other work, a failed one that keeps its body. A message that comes again makes
// nothing new. `request` has what all the intake's runs share.
Taken take_message(Ledger& ledger, const Intake& intake, const Blueprint& blueprint, Run request,
                   const aws::Message& message);

// What a user should know of an intake whose runs would go one at a time; empty if nothing.
std::string intake_warning(const Intake& intake, const Blueprint& blueprint);

}  // namespace holdfast
