#include "ledger/database.h"

namespace holdfast {

LedgerError damaged_ledger(std::string_view name, std::string_view how) {
  return LedgerError{broken_error(
      "the ledger {} is damaged: {}. Restore it from a backup or, once no job is running, move it "
      "away to start with no history; one in a state directory goes with that directory",
      name, how)};
}

Value Rows::expect(Value value, Value::Type type) const {
  if (value.null || value.type != type || value.text.find('\0') != std::string_view::npos)
    throw damaged();
  return value;
}

LedgerError Rows::damaged() const { return database_->damaged("a stored value is malformed"); }

void Database::query_each(const char* sql, std::size_t count,
                          const std::function<std::vector<Value>(std::size_t)>& values,
                          const std::function<void(std::size_t, Rows)>& read) {
  for (std::size_t i = 0; i < count; ++i) read(i, {*this, open(sql, values(i))});
}

void Database::note_write() {
  begin();
  dirty_ = true;
}

void Database::write_values(const char* sql, Values values) {
  note_write();
  send(sql, values);
}

void Database::begin() {
  if (writing_) return;
  if (start_transaction()) ++version_;
  writing_ = true;
}

void Database::commit() {
  commit_transaction();
  writing_ = dirty_ = false;
}

}  // namespace holdfast
