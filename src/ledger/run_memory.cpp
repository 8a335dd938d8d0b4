#include "ledger/run_memory.h"

#include <algorithm>
#include <utility>

namespace holdfast {
namespace {

constexpr std::int64_t kLargestHead = 256;

}  // namespace

bool RunMemory::usable() {
  if (!db_.in_transaction()) return false;
  if (std::exchange(version_, db_.version()) != db_.version()) {
    drop_head();
    runs_.clear();
    last_id_.reset();
  }
  return true;
}

const Run* RunMemory::find(RunId id) {
  if (!usable()) return nullptr;
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : &found->second;
}

void RunMemory::note(const Run& run) {
  forget(run.id);
  if (usable() && run.leader.id != 0) runs_.emplace(run.id, run);
}

void RunMemory::forget(RunId id) {
  if (!usable()) return;
  runs_.erase(id);
  if (std::erase(head_, id) > 0 && head_.empty())
    head_size_ = std::min(2 * head_size_, kLargestHead);
}

const std::deque<RunId>& RunMemory::head() {
  static const std::deque<RunId> unknown;
  return usable() ? head_ : unknown;
}

void RunMemory::set_head(std::vector<Run> runs) {
  ensure(usable() && head_.empty());
  for (Run& run : runs) {
    head_.push_back(run.id);
    runs_.insert_or_assign(head_.back(), std::move(run));
  }
}

void RunMemory::drop_head() {
  head_size_ = std::max<std::int64_t>(1, head_size_ - std::ssize(head_));
  for (const RunId id : std::exchange(head_, {})) runs_.erase(id);
}

std::optional<RunId>& RunMemory::last_id() {
  ensure(usable());
  return last_id_;
}

}  // namespace holdfast
