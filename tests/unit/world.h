#pragma once

#include <memory>

#include "any_ledger.h"
#include "engine/applicant.h"
#include "fake_cluster.h"

namespace holdfast {

// The shipped engine and ledger, with one leader at a time, on a fake clock, executor and store.
class World {
 public:
  explicit World(std::string_view pipeline_file);

  FakeMachine machine;
  FakeCluster cluster{machine};
  FakeStore& store = machine.store;
  LaneLimits limits{.slots = 1'000'000};

  // Each of these starts a leader, in place of the last, and lets it do all that takes no time.
  void run(const Strings& targets = {}, RunOptions options = {});
  void resume(RunId id = 1);
  void serve();
  void kill_leader();

  // These act as another process would.
  RunId submit(const Strings& targets, int priority = 0, Params params = {});
  void cancel(RunId id = 1, bool assume_dead = false);

  void advance(Duration duration);

  // As `status` shows them.
  RunState state(RunId id = 1);
  std::vector<Job> jobs(RunId id = 1);
  Job job(const std::string& label, RunId id = 1);
  bool locked(const std::string& name);
  [[nodiscard]] bool refused() const;
  [[nodiscard]] std::ptrdiff_t starts(const std::string& label) const;

 private:
  struct Process;

  Process& start_leader();
  void apply(Draft draft);
  void wake_server();

  AnyLedger place_;
  PipelineFile file_;
  std::unique_ptr<SqlLedger> connection_ = place_.open();
  SqlLedger& ledger_ = *connection_;
  std::unique_ptr<Blueprint> blueprint_;
  std::shared_ptr<Process> leader_;
};

}  // namespace holdfast
