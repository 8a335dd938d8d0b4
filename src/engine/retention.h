#pragma once

#include <cstddef>

#include "ports/job_store.h"
#include "ports/ledger.h"

// What `gc` deletes. The ledger goes first and the store follows it, so a `gc` that is killed
// leaves only files that the next one takes.
namespace holdfast {

// Deletes the runs that ended before `time`, in short transactions. Returns how many.
std::size_t forget_runs(Ledger& ledger, Time time);

// Deletes what the store has of runs that the ledger has forgotten. A claim goes only after its
// body, so no fence is lifted from an attempt that could still start. A `shared` store may also
// serve a copy of the ledger, whose files stay. Returns how many files.
std::size_t sweep_store(Ledger& ledger, JobStore& store, bool shared);

}  // namespace holdfast
