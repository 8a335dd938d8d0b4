#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/names.h"
#include "base/time.h"
#include "ports/ledger.h"

struct sqlite3;
struct sqlite3_stmt;

namespace holdfast {

[[nodiscard]] LedgerError damaged_ledger(std::string_view path, std::string_view how);

class Database;

// The rows of one query. Columns are read in order.
class Rows {
 public:
  Rows(Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  Rows(Rows&& other) noexcept
      : database_(other.database_), statement_(std::exchange(other.statement_, nullptr)) {}
  Rows& operator=(Rows&&) = delete;
  ~Rows();

  // Moves to the next row, if there is one.
  bool step();

  // Reads the next column as an integer, bool, string, Time or named enum, or an optional one.
  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }
  template <typename... Ts>
  void into(Ts&... values) {
    (read(values), ...);
  }
  // The first column of every row.
  template <typename T>
  std::vector<T> all() {
    std::vector<T> values;
    while (step()) values.push_back(next<T>());
    return values;
  }
  // For a value that makes no sense.
  [[nodiscard]] LedgerError damaged() const;

 private:
  friend class Database;

  void bind(std::nullopt_t);
  void bind(std::int64_t value);
  void bind(std::string_view value);
  void bind(Time value) { bind(value.time_since_epoch().count()); }
  template <typename T>
    requires std::is_enum_v<T>
  void bind(T value) {
    bind(std::string_view{name_of(value)});
  }
  template <typename T>
  void bind(const std::optional<T>& value) {
    value ? bind(*value) : bind(std::nullopt);
  }

  bool skip_null();
  void read(std::int64_t& value);
  void read(std::string& value);
  void read(int& value) { value = static_cast<int>(next<std::int64_t>()); }
  void read(bool& value) { value = next<std::int64_t>() != 0; }
  void read(Time& value) { value = Time{Duration{next<std::int64_t>()}}; }
  template <typename T>
    requires std::is_enum_v<T>
  void read(T& value) {
    const auto known = from_name<T>(next<std::string>());
    if (!known) throw damaged();
    value = *known;
  }
  template <typename T>
  void read(std::optional<T>& value) {
    value = skip_null() ? std::nullopt : std::optional<T>{next<T>()};
  }

  Database& database_;
  sqlite3_stmt* statement_;
  int parameter_ = 0;
  int column_ = 0;
};

// One SQLite connection. Every failure is a LedgerError that names the file.
class Database {
 public:
  // The file must exist.
  explicit Database(std::string path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // `sql` must live as long as the Database: its statement is kept, by address.
  template <typename... Args>
  Rows query(const char* sql, const Args&... args) {
    Rows rows{*this, prepared(sql)};
    (rows.bind(args), ...);
    return rows;
  }
  // The first column of the first row.
  template <typename T, typename... Args>
  std::optional<T> value(const char* sql, const Args&... args) {
    Rows rows = query(sql, args...);
    return rows.step() ? rows.next<std::optional<T>>() : std::nullopt;
  }
  // Begins a transaction if need be. Returns how many rows changed.
  template <typename... Args>
  std::int64_t write(const char* sql, const Args&... args) {
    begin();
    query(sql, args...).step();
    return changes();
  }
  // Any number of statements, with no transaction implied.
  void script(const std::string& sql);

  void begin();
  void commit();
  [[nodiscard]] bool in_transaction() const { return writing_; }
  // Whether any row has been written since begin().
  [[nodiscard]] bool dirty() const;
  [[nodiscard]] std::int64_t last_row_id() const;

  [[nodiscard]] LedgerError damaged(std::string_view how) const;

 private:
  friend class Rows;

  sqlite3_stmt* prepared(const char* sql);
  [[nodiscard]] std::int64_t changes() const;
  [[nodiscard]] LedgerError failure(int cause) const;

  std::string path_;
  sqlite3* handle_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
  bool writing_ = false;
  std::int64_t changes_at_begin_ = 0;
};

}  // namespace holdfast
