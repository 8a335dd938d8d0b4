#include "ledger/sql_locks.h"

#include <algorithm>
#include <map>

namespace holdfast {
namespace {

constexpr int kWaitersShown = 10;

}  // namespace

std::optional<Tenure> SqlLocks::tenure(const std::string& name) {
  Rows rows = db_.query("SELECT run, since, held FROM locks WHERE name = ?", name);
  if (!rows.step()) return std::nullopt;
  Tenure tenure;
  rows.into(tenure.run, tenure.since, tenure.held);
  return tenure;
}

std::optional<Rank> SqlLocks::first_of_kind(const std::string& name, bool served) {
  Rows rows = db_.query(
      "SELECT rank, run FROM waiters WHERE name = ? AND served = ? ORDER BY rank, run LIMIT 1",
      name, served);
  if (!rows.step()) return std::nullopt;
  Rank rank;
  rows.into(rank.negated_priority, rank.run);
  return rank;
}

std::optional<Rank> SqlLocks::first_in_line(const std::string& name, bool served_too) {
  const auto led = first_of_kind(name, false);
  const auto served = served_too ? first_of_kind(name, true) : std::nullopt;
  if (led && served) return std::min(*led, *served);
  return led ? led : served;
}

Strings SqlLocks::awaited_by(RunId run) {
  return db_.query("SELECT name FROM waiters WHERE run = ?", run).all<std::string>();
}

std::vector<LockSummary> SqlLocks::summary() {
  std::map<std::string, LockSummary> by_name;
  for (const auto& name : db_.query("SELECT name FROM locks WHERE held = 1").all<std::string>()) {
    by_name[name].holder = tenure(name);
  }
  for (Rows rows = db_.query("SELECT name, count(*) FROM waiters GROUP BY name"); rows.step();) {
    const auto name = rows.next<std::string>();
    LockSummary& lock = by_name[name];
    lock.waiting_count = static_cast<std::size_t>(rows.next<std::int64_t>());
    // The two halves come from the index in order, so nothing is sorted.
    lock.waiting = db_.query(R"sql(
      SELECT run, rank FROM waiters WHERE name = ?1 AND served = 0
      UNION ALL SELECT run, rank FROM waiters WHERE name = ?1 AND served = 1
      ORDER BY rank, run LIMIT ?2)sql",
                             name, kWaitersShown)
                       .all<RunId>();
  }
  std::vector<LockSummary> locks;
  for (auto& [name, lock] : by_name) {
    lock.name = name;
    locks.push_back(std::move(lock));
  }
  return locks;
}

void SqlLocks::hold(RunId run, const Strings& names, Time now) {
  for (const auto& name : names) {
    // A lock that another run holds gets a null, which the schema refuses.
    db_.write(R"sql(
        INSERT INTO locks (name, run, since, held) VALUES (?1, ?2, ?3, 1)
        ON CONFLICT (name) DO UPDATE
        SET run = CASE WHEN locks.held = 0 OR locks.run = ?2 THEN ?2 END, held = 1,
          since = CASE WHEN locks.held = 1 THEN locks.since ELSE ?3 END)sql",
              name, run, now);
  }
  if (!names.empty()) db_.write("DELETE FROM waiters WHERE run = ?", run);
}

void SqlLocks::line_up(const Run& run, const Strings& names) {
  for (const auto& name : names) {
    db_.write("INSERT INTO waiters (run, name, rank, served) VALUES (?, ?, ?, ?)", run.id, name,
              run.rank().negated_priority, run.served);
  }
}

void SqlLocks::leave_lines(RunId run) {
  call_next(db_.change("DELETE FROM waiters WHERE run = ? RETURNING name", run).all<std::string>());
}

void SqlLocks::release(RunId run) {
  leave_lines(run);
  call_next(db_.change("UPDATE locks SET held = 0 WHERE run = ? AND held = 1 RETURNING name", run)
                .all<std::string>());
}

void SqlLocks::call_next(const Strings& names) {
  for (const auto& name : names) {
    if (const auto next = first_of_kind(name, true)) runs_.call(next->run);
  }
}

}  // namespace holdfast
