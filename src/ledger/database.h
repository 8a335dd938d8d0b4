#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/names.h"
#include "ports/ledger.h"

namespace holdfast {

[[nodiscard]] LedgerError damaged_ledger(std::string_view name, std::string_view how);

// A parameter or a column. Its text belongs to whoever made it.
struct Value {
  enum class Type : std::uint8_t { integer, text, other };

  Value(std::int64_t value) : type(Type::integer), number(value) {}
  Value(std::string_view value) : type(Type::text), text(value) {}
  Value(const std::string& value) : Value(std::string_view{value}) {}
  Value(Time value) : Value(value.time_since_epoch().count()) {}
  template <typename T>
    requires std::is_enum_v<T>
  Value(T value) : Value(std::string_view{names(value).at(static_cast<std::size_t>(value))}) {}
  // Even a null has a type.
  template <typename T>
  Value(const std::optional<T>& value) : Value(value ? Value{*value} : null_of(Value{T{}}.type)) {}

  static Value null_of(Type type) {
    Value value{std::int64_t{0}};
    value.type = type;
    value.null = true;
    return value;
  }

  Type type;
  bool null = false;
  std::int64_t number = 0;
  std::string_view text;
};

// What a database gives for one statement.
class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual bool step() = 0;
  // Good until the next step.
  virtual Value at(int column) = 0;
};

class Database;

// The rows of one query. Columns are read in order.
class Rows {
 public:
  Rows(const Database& database, std::unique_ptr<Cursor> cursor)
      : database_(&database), cursor_(std::move(cursor)) {}

  // Moves to the next row, if there is one.
  bool step() {
    column_ = 0;
    return cursor_->step();
  }

  Value next_value() { return cursor_->at(column_++); }
  // Reads the next column as an integer, bool, string, Time or named enum, or an optional one.
  template <typename T>
  T next() {
    T value{};
    read(next_value(), value);
    return value;
  }
  template <typename... Ts>
  void into(Ts&... values) {
    (read(next_value(), values), ...);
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
  [[nodiscard]] Value expect(Value value, Value::Type type) const;

  template <std::integral T>
  void read(const Value& from, T& to) const {
    to = static_cast<T>(expect(from, Value::Type::integer).number);
  }
  void read(const Value& from, std::string& to) const { to = expect(from, Value::Type::text).text; }
  void read(const Value& from, Time& to) const {
    to = Time{Duration{expect(from, Value::Type::integer).number}};
  }
  template <typename T>
    requires std::is_enum_v<T>
  void read(const Value& from, T& to) const {
    const auto known = from_name<T>(expect(from, Value::Type::text).text);
    if (!known) throw damaged();
    to = *known;
  }
  template <typename T>
  void read(const Value& from, std::optional<T>& to) const {
    to.reset();
    if (!from.null) read(from, to.emplace());
  }

  const Database* database_;
  std::unique_ptr<Cursor> cursor_;
  int column_ = 0;
};

// One connection, to SQLite or PostgreSQL. Every failure is a LedgerError that names the ledger.
//
// SQL is written as both take it, but for what postgres/dialect.h translates. It must live as long
// as the Database, since its statement is kept by address.
class Database {
 public:
  using Values = std::span<const Value>;

  virtual ~Database() = default;

  template <typename... Args>
  Rows query(const char* sql, const Args&... args) {
    return {*this, open(sql, std::array<Value, sizeof...(Args)>{Value{args}...})};
  }
  // The first column of the first row.
  template <typename T, typename... Args>
  std::optional<T> value(const char* sql, const Args&... args) {
    Rows rows = query(sql, args...);
    return rows.step() ? rows.next<std::optional<T>>() : std::nullopt;
  }
  // The same query `count` times, with no wait for each answer.
  virtual void query_each(const char* sql, std::size_t count,
                          const std::function<std::vector<Value>(std::size_t)>& values,
                          const std::function<void(std::size_t, Rows)>& read);

  // These begin a transaction if need be. A write may be sent later, and fail then.
  template <typename... Args>
  void write(const char* sql, const Args&... args) {
    write_values(sql, std::array<Value, sizeof...(Args)>{Value{args}...});
  }
  void write_values(const char* sql, Values values);
  // For a write with RETURNING.
  template <typename... Args>
  Rows change(const char* sql, const Args&... args) {
    note_write();
    return query(sql, args...);
  }

  // Waits for all other writers, and shuts them out.
  void begin();
  void commit();
  [[nodiscard]] bool in_transaction() const { return writing_; }
  // Whether anything has been written since begin().
  [[nodiscard]] bool dirty() const { return dirty_; }
  // In a transaction: the same as in the last one, unless another process has committed in between
  // or that one was lost. What was read or written under one version still holds under it.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  // Makes reads see the ledger as it is now, until thaw(). No write may come between.
  virtual void freeze() = 0;
  virtual void thaw() = 0;

  // 0 if it has no tables of ours.
  virtual std::int64_t format() = 0;
  // Runs the statements of one migration, and sets the format.
  virtual void upgrade(const std::string& statements, std::int64_t format) = 0;

  // For messages. It holds no password.
  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] LedgerError damaged(std::string_view how) const {
    return damaged_ledger(name(), how);
  }

 protected:
  virtual std::unique_ptr<Cursor> open(const char* sql, Values values) = 0;
  virtual void send(const char* sql, Values values) = 0;
  // False if no other process has committed since this one last did.
  virtual bool start_transaction() = 0;
  virtual void commit_transaction() = 0;
  // The transaction is gone, with nothing written.
  void lose_transaction() {
    writing_ = dirty_ = false;
    ++version_;
  }

 private:
  void note_write();

  bool writing_ = false;
  bool dirty_ = false;
  std::uint64_t version_ = 1;
};

}  // namespace holdfast
