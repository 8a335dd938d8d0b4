#pragma once

#include <unordered_map>

#include "ledger/database.h"

struct sqlite3;
struct sqlite3_stmt;

namespace holdfast {

class SqliteDatabase final : public Database {
 public:
  // The file must exist.
  explicit SqliteDatabase(std::string path);
  SqliteDatabase(const SqliteDatabase&) = delete;
  SqliteDatabase& operator=(const SqliteDatabase&) = delete;
  ~SqliteDatabase() override;

  // Any number of statements, with no transaction implied.
  void script(const std::string& sql);

  // Differs after each commit of another connection.
  std::int64_t others_commits() { return value<std::int64_t>("PRAGMA data_version").value_or(0); }

  void freeze() override { script("BEGIN"); }
  void thaw() override { script("ROLLBACK"); }
  std::int64_t format() override;
  void upgrade(const std::string& statements, std::int64_t format) override;
  [[nodiscard]] const std::string& name() const override { return path_; }

 private:
  class Statement;

  std::unique_ptr<Cursor> open(const char* sql, Values values) override;
  void send(const char* sql, Values values) override;
  bool start_transaction() override;
  void commit_transaction() override { send("COMMIT", {}); }
  sqlite3_stmt* prepared(const char* sql);
  [[nodiscard]] LedgerError failure(int cause) const;

  std::string path_;
  sqlite3* handle_ = nullptr;
  std::int64_t seen_ = 0;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace holdfast
