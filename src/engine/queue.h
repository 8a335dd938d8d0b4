#pragma once

#include <optional>

#include "engine/draft.h"
#include "ports/ledger.h"

// What a command can ask of runs without leading them. Each of these works in the open
// transaction, and the caller commits.
namespace holdfast {

// Queues a new run for `serve`, and gives its id; or, for a known key, the id that it names.
RunId enqueue(Ledger& ledger, RecipeId recipe, Draft draft);

// Makes a run that was read in this transaction wait for `serve`, with no leader.
void hand_to_queue(Ledger& ledger, Run run, const Strings& locks);

// Whether `resume` can take the run, with --from if `redoing`.
bool can_resume(const Run& run, bool redoing = false);
// `latest` with the draft's definitions and options, and no longer ended. Writes nothing.
Run reopened(Run latest, const Draft& draft, RecipeId recipe, Time now);
// What goes with that, for `run` as reopened() gave it.
void reopen_jobs(Ledger& ledger, Run& run, const Draft& draft);
// Reopens a run, drafted in this transaction, and hands it to `serve`.
void requeue(Ledger& ledger, RecipeId recipe, const Draft& draft, Time now);

// Marks a run as cancelling or, if it has nothing to stop, as cancelled. One that has ended stays
// as it is. Gives the run as it now stands; nothing if there is none.
std::optional<Run> request_cancel(Ledger& ledger, RunId id, bool assume_dead, Time now);

// The run that has held one of these locks since `run` did, and that lock.
std::optional<std::pair<RunId, std::string>> later_holder(Ledger& ledger, const Run& run,
                                                          const Strings& locks);

}  // namespace holdfast
