#pragma once

#include <deque>
#include <unordered_map>

#include "ledger/database.h"

namespace holdfast {

// What a process knows of runs without asking, for as long as nobody else writes. Each question to
// PostgreSQL is a round trip, and one run would ask a dozen.
//
// It is empty outside a transaction, where another process may write at any time.
class RunMemory {
 public:
  explicit RunMemory(const Database& database) : db_(database) {}

  // Null unless it is known.
  const Run* find(RunId id);
  // As the ledger now has it. It is kept only while it has a leader or is in the head.
  void note(const Run& run);
  void forget(RunId id);

  // The first runs that are due, in order; empty if none is known.
  const std::deque<RunId>& head();
  void set_head(std::vector<Run> runs);
  // Another run may have become due.
  void drop_head();
  // How many to read next: about as many as get used.
  [[nodiscard]] std::int64_t head_size() const { return head_size_; }

  std::optional<RunId>& last_id();

 private:
  // Forgets all if it may be out of date. False outside a transaction.
  bool usable();

  const Database& db_;
  std::uint64_t version_ = 0;
  std::unordered_map<RunId, Run> runs_;
  std::deque<RunId> head_;
  std::int64_t head_size_ = 1;
  std::optional<RunId> last_id_;
};

}  // namespace holdfast
