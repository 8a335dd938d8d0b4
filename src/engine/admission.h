#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/services.h"

// Taking a run's locks: all or none, in the ledger and as a lock file.
namespace holdfast {

// A run that holds its locks, and names this process as its leader.
struct Admitted {
  Run run;
  std::shared_ptr<const Plan> plan;
  // Null if the run takes no locks.
  std::unique_ptr<LockFile> lock_file;
  // It has never started before, so the ledger has nothing of its jobs to read or clear.
  bool fresh = false;
};

// A run that holds some of the wanted locks, or is ahead in line for them.
struct Obstacle {
  Run run;
  Strings names;
  // Nothing if it only waits for them.
  std::optional<Time> held_since;

  // Whether it stays in the way until somebody collects it.
  [[nodiscard]] bool abandoned() const {
    return !run.leader_alive && (held_since || run.leader.id != 0);
  }
};

struct Blocked {
  std::vector<Obstacle> obstacles;
  // Looked for only if there is no obstacle.
  std::optional<ForeignLock> foreign;
  // The host on which a local job of the run itself may be running, which is then the one obstacle.
  // Only a leader there could see that job end, so the run is collected until somebody has.
  std::string host;

  // "load is locked by run 12 (pid 4182 on etl1, since 2027-01-02 02:00:00)".
  [[nodiscard]] std::string describe() const;
  // The same, as what a run waits for.
  [[nodiscard]] std::string wait() const {
    return host.empty() ? "locks: " + describe() : word_from(host);
  }
  // Empty unless it is a lock file, which `status` cannot learn from the ledger.
  [[nodiscard]] std::string outside_wait() const { return foreign || !host.empty() ? wait() : ""; }
};

// What stands between `run` and these locks. Queued runs count only while there is a `serve` to
// run them. Changes nothing.
std::vector<Obstacle> find_obstacles(Ledger& ledger, const Run& run, const Strings& names);

// The lock file for `names`, or null for none, unless they cannot be had. The caller must then
// hold them in the ledger, in the open transaction.
std::variant<std::unique_ptr<LockFile>, Blocked> take_lock_file(const Services& services,
                                                                const Run& run,
                                                                const Strings& names);

// Unless it is blocked, makes `run` this process's, running, and the holder of `names`, in the open
// transaction. A run with no id is added. Throws an Error, with the ledger unchanged, if its job
// store or lock files cannot be used.
std::variant<Admitted, Blocked> admit(const Services& services, Run run,
                                      std::shared_ptr<const Plan> plan, const Strings& names);

}  // namespace holdfast
