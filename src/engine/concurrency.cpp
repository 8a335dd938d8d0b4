#include "engine/concurrency.h"

namespace holdfast {

bool Concurrency::allows(const Action& action) {
  if (action.concurrency == 0) return true;
  // Look without the write lock first, since the answer is most often no.
  if (ledger_.in_transaction() || has_place(action)) {
    ledger_.begin();
    if (has_place(action)) return true;
  }
  refused_.insert(action.name);
  return false;
}

bool Concurrency::has_place(const Action& action) {
  const std::vector<RunId> holders = ledger_.jobs().in_flight(action.name);
  if (std::cmp_greater_equal(holders.size(), action.concurrency)) {
    rivals_.insert(holders.begin(), holders.end());
    return false;
  }
  // The runs of one leader come to this in order anyway.
  for (const RunId id : ledger_.jobs().awaiting_before(action.name, rank_)) {
    const auto run = ledger_.runs().find(id);
    if (run && run->leader_alive && run->leader.id != ledger_.self().id) return false;
  }
  return true;
}

void Concurrency::publish() {
  if (refused_ != published_) ledger_.jobs().await(rank_, {refused_.begin(), refused_.end()});
  published_ = std::exchange(refused_, {});
}

}  // namespace holdfast
