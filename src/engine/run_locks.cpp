#include "engine/run_locks.h"

#include <algorithm>
#include <unordered_set>

namespace holdfast {
namespace {

constexpr Duration kTryInterval = 100ms;

}  // namespace

RunLocks::RunLocks(const Services& services, std::unique_ptr<LockFile> file) : services_(services) {
  if (file) files_.push_back(std::move(file));
}

void RunLocks::want(Strings own, const Strings& for_hooks) {
  const std::unordered_set<std::string> held{own.begin(), own.end()};
  wanted_ = std::move(own);
  for_hooks_ = for_hooks;
  std::ranges::copy_if(for_hooks, std::back_inserter(wanted_),
                       [&](const auto& name) { return !held.contains(name); });
  if (wanted_.size() > (files_.empty() ? 0 : held.size())) next_try_ = {};
}

void RunLocks::pursue(Run& run) {
  Ledger& ledger = services_.ledger;
  next_try_ = services_.machine.now() + kTryInterval;
  // Its own may be a million, so they are left out for as long as the others are held.
  Blocked held{find_obstacles(ledger, run, for_hooks_)};
  std::erase_if(held.obstacles, [](const Obstacle& obstacle) { return !obstacle.held_since; });
  auto taken = held.obstacles.empty() ? take_lock_file(services_, run, wanted_) : std::move(held);
  if (auto* file = std::get_if<std::unique_ptr<LockFile>>(&taken)) {
    next_try_ = kNever;
    if (*file) {
      if (files_.empty()) run.lock_files.clear();
      std::ranges::move((*file)->identities(), std::back_inserter(run.lock_files));
      files_.push_back(std::move(*file));
    }
    run.wait = {};
    ledger.runs().update(run);
    ledger.locks().leave_lines(run.id);
    ledger.locks().hold(run.id, wanted_, services_.machine.time());
    return;
  }

  const Blocked& blocked = std::get<Blocked>(taken);
  for (const Obstacle& obstacle : blocked.obstacles) {
    if (obstacle.abandoned()) rivals_.insert(obstacle.run.id);
  }
  if (ledger.locks().awaited_by(run.id).empty()) ledger.locks().line_up(run, for_hooks_);
  if (const Wait wait{"its hooks' " + blocked.wait()}; wait != run.wait) {
    run.wait = wait;
    ledger.runs().update(run);
    services_.observer.notice(run.id, "waiting for " + wait.what);
  }
  if (deadlocked(run.id)) {
    release(run);
    ledger.runs().update(run);
    wanted_ = for_hooks_;
    services_.observer.notice(run.id,
                              "it lets go of its own locks, which another run's hooks wait for");
  }
}

bool RunLocks::deadlocked(RunId run) const {
  Ledger& ledger = services_.ledger;
  std::set<RunId> seen;
  for (std::vector<RunId> waiters{run}; !waiters.empty();) {
    const RunId waiter = waiters.back();
    waiters.pop_back();
    for (const auto& name : ledger.locks().awaited_by(waiter)) {
      const Tenure tenure = ledger.locks().tenure(name).value_or(Tenure{});
      if (!tenure.held || tenure.run == waiter || !seen.insert(tenure.run).second) continue;
      if (tenure.run == run) return true;
      const Run holder = ledger.runs().find(tenure.run).value();
      if (holder.ending && holder.leader_alive) waiters.push_back(holder.id);
    }
  }
  return false;
}

void RunLocks::release(Run& run) {
  // The files go first: whoever sees the locks free must find them so.
  if (!files_.empty()) run.lock_files.clear();
  for (const auto& file : std::exchange(files_, {})) file->remove();
  services_.ledger.locks().release(run.id);
}

std::unique_ptr<LockFile> RunLocks::take_file() {
  ensure(files_.size() <= 1);
  return files_.empty() ? nullptr : std::move(std::exchange(files_, {}).front());
}

}  // namespace holdfast
