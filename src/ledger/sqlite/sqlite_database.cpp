#include "ledger/sqlite/sqlite_database.h"

#include <sqlite3.h>

#include <thread>
#include <utility>

#include "base/message.h"

namespace holdfast {
namespace {

// Another writer may be queueing a large batch, or be stopped. Poll briskly at first, since most
// transactions take under a millisecond.
int wait_for_writer(void* path, int tries) {
  constexpr int kBriskTries = 500;
  constexpr int kTriesBeforeNotice = kBriskTries + 2'500;
  constexpr int kMostTries = kBriskTries + 300'000;
  if (tries == kTriesBeforeNotice) {
    say(fmt::format("waiting for another process to finish writing {}",
                    *static_cast<std::string*>(path)));
  }
  std::this_thread::sleep_for(tries < kBriskTries ? 200us : 2ms);
  return tries < kMostTries ? 1 : 0;
}

}  // namespace

class SqliteDatabase::Statement final : public Cursor {
 public:
  Statement(SqliteDatabase& database, const char* sql)
      : database_(database), statement_(database.prepared(sql)) {}
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement() override { sqlite3_reset(statement_); }

  // Text is copied unless it will outlive the last step.
  void bind(Values values, sqlite3_destructor_type lifetime) {
    for (int place = 1; const Value& value : values) {
      int status = SQLITE_OK;
      if (value.null) {
        status = sqlite3_bind_null(statement_, place++);
      } else if (value.type == Value::Type::integer) {
        status = sqlite3_bind_int64(statement_, place++, value.number);
      } else {
        status =
            sqlite3_bind_text64(statement_, place++, value.text.empty() ? "" : value.text.data(),
                                value.text.size(), lifetime, SQLITE_UTF8);
      }
      if (status != SQLITE_OK) throw database_.failure(0);
    }
  }

  bool step() override {
    errno = 0;
    const int status = sqlite3_step(statement_);
    if (status != SQLITE_ROW && status != SQLITE_DONE) throw database_.failure(errno);
    return status == SQLITE_ROW;
  }

  Value at(int column) override {
    const int type = sqlite3_column_type(statement_, column);
    if (type == SQLITE_INTEGER) return std::int64_t{sqlite3_column_int64(statement_, column)};
    if (type == SQLITE_TEXT) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
      return std::string_view{text,
                              static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
    }
    Value other = Value::null_of(Value::Type::other);
    other.null = type == SQLITE_NULL;
    return other;
  }

 private:
  SqliteDatabase& database_;
  sqlite3_stmt* statement_;
};

SqliteDatabase::SqliteDatabase(std::string path) : path_(std::move(path)) {
  static const int untracked = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  std::ignore = untracked;
  if (sqlite3_open_v2(path_.c_str(), &handle_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                      nullptr) != SQLITE_OK) {
    const int cause = sqlite3_system_errno(handle_);
    sqlite3_close(handle_);
    throw LedgerError{os_error("open the ledger", path_, cause)};
  }
  sqlite3_busy_handler(handle_, wait_for_writer, &path_);
}

SqliteDatabase::~SqliteDatabase() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

void SqliteDatabase::script(const std::string& sql) {
  errno = 0;
  if (sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw failure(errno);
  }
}

bool SqliteDatabase::start_transaction() {
  send("BEGIN IMMEDIATE", {});
  const std::int64_t now = others_commits();
  return std::exchange(seen_, now) != now;
}

std::int64_t SqliteDatabase::format() {
  return value<std::int64_t>("PRAGMA user_version").value_or(0);
}

void SqliteDatabase::upgrade(const std::string& statements, std::int64_t format) {
  script(fmt::format("{}; PRAGMA user_version = {}", statements, format));
}

std::unique_ptr<Cursor> SqliteDatabase::open(const char* sql, Values values) {
  auto statement = std::make_unique<Statement>(*this, sql);
  statement->bind(values, SQLITE_TRANSIENT);  // NOLINT(performance-no-int-to-ptr)
  return statement;
}

void SqliteDatabase::send(const char* sql, Values values) {
  Statement statement{*this, sql};
  statement.bind(values, SQLITE_STATIC);
  statement.step();
}

sqlite3_stmt* SqliteDatabase::prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    errno = 0;
    if (sqlite3_prepare_v3(handle_, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr) !=
        SQLITE_OK) {
      throw failure(errno);
    }
  }
  return statement;
}

LedgerError SqliteDatabase::failure(int cause) const {
  const int code = sqlite3_errcode(handle_);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return damaged(sqlite3_errmsg(handle_));
  if (code == SQLITE_FULL) return LedgerError{os_error("write the ledger", path_, ENOSPC)};
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    return LedgerError{os_error("use the ledger", path_, cause)};
  }
  return LedgerError{broken_error("cannot use the ledger {}: {}", path_, sqlite3_errmsg(handle_))};
}

}  // namespace holdfast
