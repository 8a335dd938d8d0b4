#pragma once

#include "base/presence.h"
#include "ledger/sql_jobs.h"
#include "ledger/sql_locks.h"
#include "ledger/sql_results.h"

namespace holdfast {

// Makes a state directory, private to its owner, if there is none.
std::string make_state_directory(const std::string& path);
// Its file of kernel locks, by which leaders and local jobs on this host are known to be alive.
std::string presence_path(const std::string& state_directory);

// What the ledgers in SQLite and in PostgreSQL share, and what commands need beyond the engine.
class SqlLedger : public Ledger {
 public:
  RunBook& runs() override { return runs_; }
  LockBook& locks() override { return locks_; }
  JobBook& jobs() override { return jobs_; }
  ResultBook& results() override { return results_; }
  void begin() override { db_.begin(); }
  [[nodiscard]] bool in_transaction() const override { return db_.in_transaction(); }
  void commit() override;
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const std::string& lineage() const override { return lineage_; }
  const Leader& self() override;

  // Makes this process a `serve`. False if it cannot be one beside another.
  [[nodiscard]] virtual bool become_server() = 0;
  // For a server: readable when another process may have committed. Otherwise -1.
  [[nodiscard]] virtual int doorbell() const = 0;
  // Whether that has happened since the last call. Call it before and after a wait on doorbell(),
  // and look for work after the call.
  virtual bool answer_doorbell(bool readable) = 0;

  // Throws if any of it is damaged, as far as that is not the database's own care.
  virtual void check_integrity() {}
  // Reads a run, and makes all later reads see the ledger as it was then. No write may follow.
  Run freeze_at(RunId id);
  Database& database() { return db_; }

 protected:
  // `database` need not be open yet. `state_directory` must be absolute, and exist.
  SqlLedger(Database& database, const std::string& state_directory, LeaderId id);

  // Once the tables are there. `place` differs for a copy of the ledger.
  void identify(std::int64_t place);
  [[nodiscard]] const Presence& presence() const { return presence_; }

  // Commits a transaction that has written something, and wakes `serve`.
  virtual void commit_changes() = 0;
  // For another process's id.
  virtual bool alive(LeaderId leader) { return presence_.present(leader); }

 private:
  Database& db_;
  Presence presence_;
  SqlRuns runs_;
  SqlLocks locks_;
  SqlJobs jobs_;
  SqlResults results_;
  std::string lineage_;
  std::string id_;
  Leader self_;
  Fd present_;
};

LeaderId new_leader_id();

}  // namespace holdfast
