#include "ledger/database.h"

#include <sqlite3.h>

#include <algorithm>
#include <system_error>
#include <thread>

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

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::step() {
  column_ = 0;
  errno = 0;
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) throw database_.failure(errno);
  return status == SQLITE_ROW;
}

void Rows::bind(std::nullopt_t /*unused*/) { sqlite3_bind_null(statement_, ++parameter_); }
void Rows::bind(std::int64_t value) { sqlite3_bind_int64(statement_, ++parameter_, value); }

void Rows::bind(std::string_view value) {
  if (sqlite3_bind_text64(statement_, ++parameter_, value.empty() ? "" : value.data(), value.size(),
                          SQLITE_TRANSIENT, SQLITE_UTF8) != SQLITE_OK) {
    throw database_.failure(0);
  }
}

bool Rows::skip_null() {
  if (sqlite3_column_type(statement_, column_) != SQLITE_NULL) return false;
  ++column_;
  return true;
}

void Rows::read(std::int64_t& value) {
  if (sqlite3_column_type(statement_, column_) != SQLITE_INTEGER) throw damaged();
  value = sqlite3_column_int64(statement_, column_++);
}

void Rows::read(std::string& value) {
  if (sqlite3_column_type(statement_, column_) != SQLITE_TEXT) throw damaged();
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column_));
  value.assign(text, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column_++)));
  if (value.find('\0') != std::string::npos) throw damaged();
}

LedgerError Rows::damaged() const { return database_.damaged("a stored value is malformed"); }

Database::Database(std::string path) : path_(std::move(path)) {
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

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

void Database::script(const std::string& sql) {
  errno = 0;
  if (sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw failure(errno);
  }
}

void Database::begin() {
  if (writing_) return;
  query("BEGIN IMMEDIATE").step();
  writing_ = true;
  changes_at_begin_ = sqlite3_total_changes64(handle_);
}

void Database::commit() {
  query("COMMIT").step();
  writing_ = false;
}

bool Database::dirty() const { return sqlite3_total_changes64(handle_) != changes_at_begin_; }
std::int64_t Database::changes() const { return sqlite3_changes64(handle_); }
std::int64_t Database::last_row_id() const { return sqlite3_last_insert_rowid(handle_); }

sqlite3_stmt* Database::prepared(const char* sql) {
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

LedgerError Database::damaged(std::string_view how) const { return damaged_ledger(path_, how); }

LedgerError Database::failure(int cause) const {
  const int code = sqlite3_errcode(handle_);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return damaged(sqlite3_errmsg(handle_));
  if (code == SQLITE_FULL) return LedgerError{os_error("write the ledger", path_, ENOSPC)};
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    return LedgerError{os_error("use the ledger", path_, cause)};
  }
  return LedgerError{broken_error("cannot use the ledger {}: {}", path_, sqlite3_errmsg(handle_))};
}

LedgerError damaged_ledger(std::string_view path, std::string_view how) {
  return LedgerError{broken_error(
      "the ledger {} is damaged: {}. Restore its directory from a backup or, once no job is "
      "running, move that directory away to start with no history",
      path, how)};
}

}  // namespace holdfast
