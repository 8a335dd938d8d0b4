#pragma once

#include "ledger/sql_ledger.h"
#include "ledger/sqlite/doorbell.h"
#include "ledger/sqlite/host_guard.h"
#include "ledger/sqlite/sqlite_database.h"

namespace holdfast {

// What must be there before the rest of an SqliteLedger is made.
struct SqliteFiles {
  explicit SqliteFiles(const std::string& state_directory);

  HostGuard host_guard;
  SqliteDatabase db;
};

// The ledger of a state directory:
//
//   ledger.db      the SQLite database
//   ledger.count   how many commits it has had, to tell when it has lost some
//   doorbell       wakes `serve`
class SqliteLedger final : private SqliteFiles, public SqlLedger {
 public:
  // A ledger that has been moved into PostgreSQL is refused, but to whoever is moving it.
  enum class Use : std::uint8_t { work, move };

  // Makes the directory and the ledger if need be. `state_directory` must be absolute.
  explicit SqliteLedger(const std::string& state_directory, Use use = Use::work);

  static bool exists(const std::string& state_directory);

  bool changed_by_others() override;
  bool has_server() override;
  [[nodiscard]] const Origin& origin() const override { return origin_; }
  bool become_server() override;
  [[nodiscard]] int doorbell() const override { return doorbell_.fd(); }
  bool answer_doorbell(bool readable) override;
  void check_integrity() override;

 private:
  void commit_changes() override;
  // Throws if it has been moved.
  std::int64_t commits();

  Use use_;
  Doorbell doorbell_;
  std::string count_path_;
  Fd count_file_;
  Origin origin_;
  Fd serving_;
  std::int64_t data_version_ = 0;
};

}  // namespace holdfast
