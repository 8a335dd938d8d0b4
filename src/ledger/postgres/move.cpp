#include "ledger/postgres/move.h"

#include <algorithm>
#include <deque>

namespace holdfast {
namespace {

void copy_table(Database& from, Database& to, const std::string& table) {
  // Statements are kept by address.
  static std::deque<std::string> statements;
  Strings columns;
  std::vector<Value::Type> types;
  for (Rows rows = from.query("SELECT name, type FROM pragma_table_info(?)", table); rows.step();) {
    columns.push_back(rows.next<std::string>());
    types.push_back(rows.next<std::string>() == "INTEGER" ? Value::Type::integer
                                                          : Value::Type::text);
  }
  const std::string list = join(columns, ", ");
  const auto keep = [](std::string sql) { return statements.emplace_back(std::move(sql)).c_str(); };
  const char* insert = keep(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, list,
                                        join(Strings(columns.size(), "?"), ", ")));
  to.write(keep("DELETE FROM " + table));
  std::vector<Value> values;
  for (Rows rows = from.query(keep(fmt::format("SELECT {} FROM {}", list, table))); rows.step();
       values.clear()) {
    for (const Value::Type type : types) {
      const Value value = rows.next_value();
      if (!value.null && value.type != type) throw rows.damaged();
      values.push_back(value.null ? Value::null_of(type) : value);
    }
    to.write_values(insert, values);
  }
}

void copy_all(Database& source, PgLedger& to) {
  Database& target = to.database();
  for (const auto& table :
       source.query("SELECT name FROM sqlite_master WHERE type = 'table'").all<std::string>()) {
    if (!table.starts_with("sqlite_")) copy_table(source, target, table);
  }
  const Origin& here = to.origin();
  target.write("UPDATE attempts SET home = ?, host = ?, home_store = ?", here.home, here.host,
               here.store);
  // With an answer, so that any failure shows before the commit.
  target.change("UPDATE ledger SET moved_to = NULL RETURNING 1");
}

void mark(SqliteLedger& ledger, const std::optional<std::string>& moved_to, bool arrived = false) {
  ledger.database().write("UPDATE ledger SET moved_to = ?, moved = ?", moved_to, arrived);
  ledger.commit();
}

bool has_arrived(SqliteLedger& ledger) {
  return ledger.database().value<bool>("SELECT moved FROM ledger").value_or(false);
}

void refuse_live_leaders(SqliteLedger& ledger) {
  if (ledger.has_server())
    throw Error{Exit::locked, "serve is running; stop it first. Its jobs may go on"};
  for (const auto& [run, leader] : ledger.runs().under_way()) {
    if (leader != 0)
      throw Error{Exit::locked, fmt::format("run {} has a leader; wait for it first", run)};
  }
}

}  // namespace

void move_ledger(SqliteLedger& from, PgLedger& to) {
  Database& source = from.database();
  Database& target = to.database();
  from.check_integrity();
  outlast_outages([&] {
    to.begin();
    const auto moved = source.value<std::string>("SELECT moved_to FROM ledger");
    if (moved && target.value<std::string>("SELECT id FROM ledger") == from.lineage())
      return to.commit();
    if (moved && (has_arrived(from) || moved != target.name()))
      throw usage_error("this ledger was moved to {}", *moved);
    // An earlier try was cut short, and left nothing there.
    if (moved) mark(from, std::nullopt);
    if (to.runs().last_id() != 0)
      throw usage_error("{} has runs of its own, and a ledger can be moved only into a new one",
                        target.name());

    if (to.has_server())
      throw Error{Exit::locked, fmt::format("{} has a serve; stop it first", target.name())};

    // First, so that nothing is written to it that would be left behind.
    from.begin();
    refuse_live_leaders(from);
    mark(from, target.name());
    try {
      copy_all(source, to);
    } catch (const Error&) {
      mark(from, std::nullopt);
      throw;
    }
    to.commit();
  });
  mark(from, target.name(), true);
}

void refuse_to_leave_behind(const std::string& state_directory, PgLedger& ledger) {
  if (!SqliteLedger::exists(state_directory) || ledger.runs().last_id() != 0) return;
  SqliteLedger old{state_directory, SqliteLedger::Use::move};
  if (old.runs().last_id() == 0 || has_arrived(old)) return;
  throw usage_error(
      "{} has runs and keys that {} knows nothing of. Move them with `holdfast migrate`, or start "
      "afresh with another state directory",
      old.database().name(), ledger.database().name());
}

}  // namespace holdfast
