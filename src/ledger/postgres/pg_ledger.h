#pragma once

#include "ledger/postgres/lease.h"
#include "ledger/postgres/pg_database.h"
#include "ledger/sql_ledger.h"

namespace holdfast {

// What must be there before the rest of a PgLedger is made.
struct PgSession {
  PgSession(const std::string& url, postgres::PgDatabase::Start start);

  LeaderId leader;
  postgres::PgDatabase db;
};

// A ledger that hosts share. Each has a state directory too, for its job store and its lock files,
// and with a file `home` that tells it from any other.
class PgLedger final : private PgSession, public SqlLedger {
 public:
  using Start = postgres::PgDatabase::Start;

  // Makes the directory and the tables if need be. `store` is this host's default job store.
  PgLedger(const std::string& url, const std::string& state_directory, std::string store,
           Start start = Start::at_once);
  // Gives up its lease, so that nobody need wait for that to run out.
  ~PgLedger() override;

  const Leader& self() override;
  bool changed_by_others() override;
  bool has_server() override;
  [[nodiscard]] const Origin& origin() const override { return origin_; }
  bool become_server() override;
  [[nodiscard]] int doorbell() const override { return db.fd(); }
  bool answer_doorbell(bool /*readable*/) override { return db.take_notifications(); }

 private:
  void commit_changes() override { db.commit(); }
  bool alive(LeaderId other) override;

  Origin origin_;
  std::optional<postgres::Lease> lease_;
  // Which connection last renewed it.
  int renewed_on_ = 0;
  int late_renewals_ = 0;
  bool serving_ = false;

  std::int64_t others_commits_ = -1;
};

}  // namespace holdfast
