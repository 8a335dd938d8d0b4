#pragma once

#include <optional>
#include <string>

#include "ports/exchange.h"
#include "ports/machine.h"

// The rules by which a receipt becomes a verdict, and a verdict the state of a job.
namespace holdfast {

// What the receipt says. A success still needs its outputs to be seen.
Verdict verdict_from(const Receipt& receipt);

// The first output that does not look as the receipt says, in words; nothing if all do. A file that
// has grown passes if `may_grow`: local jobs may append to one file side by side.
Answer<std::optional<std::string>> unseen_output(Machine& machine, const std::string& directory,
                                                 const Receipt& receipt, bool may_grow);

// Charges the attempt's verdict to its job. If the job is to be issued again, it is left waiting,
// and the result is how long for. `action` is null if the run no longer has it.
std::optional<Duration> charge(Job& job, Attempt& attempt, const Action* action, const Run& run);

}  // namespace holdfast
