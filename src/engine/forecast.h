#pragma once

#include <functional>

#include "engine/draft.h"
#include "engine/reuse.h"

namespace holdfast {

// What a run would do with one job.
struct Prospect {
  const Action& action;
  // Empty too if the action's file of lines cannot be read yet.
  std::string item;
  bool skip = false;
  std::string why;
};

// Asks again until the answer is no longer pending.
using Settle = std::function<Answer<Finding>(const std::function<Answer<Finding>(Instant)>&)>;

// Visits each job of the draft in order, as if all that run will succeed. It changes nothing.
// `ledger` is null if there is none yet.
void forecast(Machine& machine, Ledger* ledger, const Plan& plan, const Draft& draft,
              const Settle& settle, const std::function<void(const Prospect&)>& visit);

}  // namespace holdfast
