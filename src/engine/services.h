#pragma once

#include <cstddef>
#include <string>

#include "ports/ledger.h"
#include "ports/lock_files.h"
#include "ports/machine.h"

namespace holdfast {

struct Tally {
  std::size_t total = 0;
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t reused = 0;

  [[nodiscard]] std::size_t done() const { return succeeded + failed + reused; }
};

// Hears what the engine does. Whatever it hears of an end is already on disk.
class Observer {
 public:
  virtual ~Observer() = default;

  // `again` if an earlier leader has issued some of its jobs.
  virtual void run_started(const Run& /*run*/, bool /*again*/) {}
  // The job is running, or waits for something out of the ordinary.
  virtual void job_changed(const Job& /*job*/) {}
  // `job` is as the verdict left it: final, or waiting for another attempt.
  virtual void attempt_ended(const Run& /*run*/, const Job& /*job*/, const Attempt& /*attempt*/) {}
  // Only for actions with for_each, and those that were reused.
  virtual void action_ended(const Run& /*run*/, const Action& /*action*/, const Tally& /*tally*/) {}
  // The engine is done with the run: it has ended, or its dead leader's locks were released.
  virtual void run_left(const Run& /*run*/) {}
  virtual void notice(RunId /*run*/, const std::string& /*text*/) {}
};

// Every effect that the engine has goes through these and its executors.
struct Services {
  Machine& machine;
  Ledger& ledger;
  LockFiles& lock_files;
  Observer& observer;
};

}  // namespace holdfast
