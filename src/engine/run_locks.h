#pragma once

#include <set>

#include "engine/admission.h"

namespace holdfast {

// The locks of a run in the engine's hands: those that it was admitted with and, once its own jobs
// have ended, those of its hooks.
//
// It keeps the former while it waits for the latter, so that no other run starts before `finally`
// has cleaned up. Only if runs wait for each other in a circle does one of them let go.
class RunLocks {
 public:
  // `file` is null if the run takes no locks, or is only being collected.
  RunLocks(const Services& services, std::unique_ptr<LockFile> file);

  // `own` are held already.
  void want(Strings own, const Strings& for_hooks);
  // Whether some are wanted and not yet held.
  [[nodiscard]] bool lacking() const { return next_try_ != kNever; }
  [[nodiscard]] Instant next_try() const { return next_try_; }
  // Tries to take them, and notes in the ledger and in `run` how that went. `run` must have been
  // read in the open transaction.
  void pursue(Run& run);
  // Gives up all, in the open transaction. Only when no job of the run can be alive.
  void release(Run& run);

  // The one that covers all that is held; null if none does.
  [[nodiscard]] const LockFile* file() const {
    return files_.empty() ? nullptr : files_.back().get();
  }
  std::unique_ptr<LockFile> take_file();
  // The runs with no leader that stood in the way since the last call.
  std::set<RunId> take_rivals() { return std::exchange(rivals_, {}); }

 private:
  [[nodiscard]] bool deadlocked(RunId run) const;

  Services services_;
  std::vector<std::unique_ptr<LockFile>> files_;
  Strings wanted_;
  Strings for_hooks_;
  Instant next_try_ = kNever;
  std::set<RunId> rivals_;
};

}  // namespace holdfast
