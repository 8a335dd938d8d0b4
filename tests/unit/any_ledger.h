#pragma once

#include <cstdlib>

#include "ledger/postgres/pg_ledger.h"
#include "ledger/sqlite/sqlite_ledger.h"
#include "temporary_directory.h"

namespace holdfast {

// A new, empty ledger for one test: in SQLite, or in the database that TEST_LEDGER_URL names.
class AnyLedger {
 public:
  AnyLedger() {
    if (url_ == nullptr) return;
    postgres::PgDatabase database{postgres::Address{url_}, 0, PgLedger::Start::at_once};
    database.query("DROP SCHEMA IF EXISTS holdfast CASCADE");
  }

  // As another process would.
  [[nodiscard]] std::unique_ptr<SqlLedger> open() const {
    if (url_ == nullptr) return std::make_unique<SqliteLedger>(directory_.path());
    return std::make_unique<PgLedger>(url_, directory_.path(), "memory");
  }

 private:
  const char* url_ = std::getenv("TEST_LEDGER_URL");
  TemporaryDirectory directory_;
};

}  // namespace holdfast
