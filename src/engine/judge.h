#pragma once

#include <optional>
#include <string>

#include "ports/exchange.h"

// The rules by which a receipt becomes a verdict, and a verdict the state of a job.
namespace holdfast {

// What the receipt says. A success still needs its outputs to be seen.
Verdict verdict_from(const Receipt& receipt);
// Gives a success the values that its job passes on, or fails it if they cannot be read.
void take_values(Verdict& verdict, const Receipt& receipt, const Params& params);

// How an output differs from what the receipt says, in words; empty if it does not. A file that has
// grown passes if `may_grow`: local jobs may append to one file side by side.
std::string discrepancy(const OutputState& left, const OutputState& seen, bool may_grow);

// In MiB; 0 if the action names none.
std::int64_t memory_of(const Job& job, const Action& action);

// Closes the attempt with this verdict, and charges it to its job. If the job is to be issued
// again, it is left waiting, and the result is how long for. `action` is null if the run no longer
// has it.
std::optional<Duration> charge(Job& job, Attempt& attempt, Verdict reached, const Action* action,
                               const Run& run);

}  // namespace holdfast
