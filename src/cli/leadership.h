#pragma once

#include "base/events.h"
#include "cli/project.h"
#include "cli/real_machine.h"
#include "engine/engine.h"
#include "executors/local/local_executor.h"

namespace holdfast {

// The engine, wired to the real world.
class Leadership {
 public:
  // `slots` is -j, if it is set. All that is passed must outlive this.
  Leadership(Project& project, Observer& observer, std::optional<int> slots);

  Engine& engine() { return engine_; }
  [[nodiscard]] const Services& services() const { return services_; }

  // Sleeps until an executor has news, a signal comes, the doorbell rings, one of `others` can be
  // read or `deadline` passes.
  struct Wakeup {
    bool signal = false;
    bool doorbell = false;
  };
  Wakeup sleep(Instant deadline, Signals& signals, const std::vector<int>& others = {});

 private:
  Project& project_;
  SqlLedger& ledger_;
  RealMachine machine_;
  LockDirectory lock_files_;
  LocalExecutor local_;
  Services services_;
  Engine engine_;
};

}  // namespace holdfast
