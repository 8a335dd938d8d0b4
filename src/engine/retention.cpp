#include "engine/retention.h"

#include "ports/exchange.h"

namespace holdfast {

std::size_t forget_runs(Ledger& ledger, Time time) {
  constexpr std::size_t kRunsPerCommit = 2000;
  std::size_t total = 0;
  for (std::size_t count = kRunsPerCommit; count == kRunsPerCommit; total += count) {
    count = ledger.runs().forget_ended_before(time, kRunsPerCommit);
    ledger.commit();
  }
  return total;
}

std::size_t sweep_store(Ledger& ledger, JobStore& store) {
  // A higher id may belong to a run whose first commit is under way.
  const RunId last = ledger.runs().last_id();
  std::size_t removed = 0;
  for (const Part part : {Part::body, Part::claim, Part::receipt, Part::params, Part::log}) {
    for (const auto& name : store.list(part)) {
      const auto run = run_of(ledger.id(), name);
      if (!run || *run > last || ledger.runs().find(*run)) continue;
      if (!store.remove(part, name)) {
        throw broken_error("cannot remove {}.{} from {}", name, name_of(part), store.location());
      }
      ++removed;
    }
  }
  return removed;
}

}  // namespace holdfast
