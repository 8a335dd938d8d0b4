#pragma once

#include <set>
#include <string>
#include <utility>

#include "ports/ledger.h"

namespace holdfast {

// Keeps one run within its actions' `concurrency`, which counts over all runs and leaders. A free
// place goes to the first run in order that waits for it, so a busy leader cannot starve another.
class Concurrency {
 public:
  Concurrency(Ledger& ledger, Rank rank) : ledger_(ledger), rank_(rank) {}

  // If true for an action with a limit, a transaction is open, and the intent must go in it.
  bool allows(const Action& action);
  // Ends a round of allows(): the run now waits for the actions that it was refused, and no others.
  void publish();
  [[nodiscard]] bool awaits() const { return !published_.empty(); }
  // The runs whose jobs stood in the way since the last call.
  std::set<RunId> take_rivals() { return std::exchange(rivals_, {}); }

 private:
  bool has_place(const Action& action);

  Ledger& ledger_;
  Rank rank_;
  std::set<std::string> refused_;
  std::set<std::string> published_;
  std::set<RunId> rivals_;
};

}  // namespace holdfast
