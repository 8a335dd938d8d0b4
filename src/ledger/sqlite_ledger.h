#pragma once

#include <memory>
#include <string>

#include "base/presence.h"
#include "ledger/database.h"
#include "ledger/doorbell.h"
#include "ledger/host_guard.h"
#include "ledger/sql_jobs.h"
#include "ledger/sql_locks.h"
#include "ledger/sql_results.h"
#include "ledger/sql_runs.h"
#include "ports/ledger.h"

namespace holdfast {

// The ledger of a state directory:
//
//   ledger.db      the SQLite database
//   ledger.count   how many commits it has had, to tell when it has lost some
//   presence       kernel locks, by which leaders and local jobs are known to be alive
//   doorbell       wakes `serve`
class SqliteLedger final : public Ledger {
 public:
  // Makes the directory and the ledger if need be. `state_directory` must be absolute.
  explicit SqliteLedger(const std::string& state_directory);

  static bool exists(const std::string& state_directory);
  static std::string presence_path(const std::string& state_directory);

  RunBook& runs() override { return runs_; }
  LockBook& locks() override { return locks_; }
  JobBook& jobs() override { return jobs_; }
  ResultBook& results() override { return results_; }

  void begin() override { db_.begin(); }
  [[nodiscard]] bool in_transaction() const override { return db_.in_transaction(); }
  void commit() override;
  bool changed_by_others() override;
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const std::string& lineage() const override { return lineage_; }
  const Leader& self() override;
  bool has_server() override;

  // Makes this process the ledger's one `serve`, unless there is another.
  [[nodiscard]] bool become_server();
  Doorbell& doorbell() { return doorbell_; }
  // Reads the whole file, and throws if any of it is damaged.
  void check_integrity();
  // Reads a run, and makes all later reads see the ledger as it was then. No write may follow.
  Run freeze_at(RunId id);

 private:
  HostGuard host_guard_;
  Presence presence_;
  Doorbell doorbell_;
  std::string count_path_;
  Fd count_file_;
  Database db_;
  SqlRuns runs_;
  SqlLocks locks_;
  SqlJobs jobs_;
  SqlResults results_;
  std::string lineage_;
  std::string id_;
  Leader self_;
  Fd alive_;
  Fd serving_;
  std::int64_t data_version_ = 0;
};

}  // namespace holdfast
