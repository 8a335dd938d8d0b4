#include "ledger/sql_jobs.h"

#include "ledger/columns.h"

namespace holdfast {
namespace {

constexpr std::string_view kJobColumns =
    "run, action, item, state, version, attempts, failures, deferrals, false_starts, memory_step, "
    "waiting_for, waiting_until, exit_code, started, ended, redo, reused_from, reason, message, "
    "warnings, passed_on";
constexpr std::string_view kAttemptColumns =
    "run, action, item, version, number, token, executor, site, store, issued, started, open, "
    "place, definition, params, home, host, home_store, outcome, exit_code, ended, "
    "peak_memory_kib, reason, message";

struct FailureColumns {
  std::optional<Reason> reason;
  std::optional<std::string> message;
};

FailureColumns to_columns(const std::optional<Failure>& failure) {
  return failure ? FailureColumns{failure->reason, failure->message} : FailureColumns{};
}

std::optional<Failure> read_failure(Rows& rows) {
  const auto reason = rows.next<std::optional<Reason>>();
  const Value message = rows.next_value();
  if (!reason) return std::nullopt;
  return Failure{*reason, std::string{message.text}};
}

Job read_job(Rows& rows) {
  Job job;
  rows.into(job.key.run, job.key.action, job.key.item, job.state, job.version, job.attempts,
            job.failures, job.deferrals, job.false_starts, job.memory_step, job.wait.what,
            job.wait.until, job.exit_code, job.started, job.ended, job.redo, job.reused_from);
  job.failure = read_failure(rows);
  read_column(rows, job.warnings);
  read_column(rows, job.values);
  return job;
}

std::vector<Attempt> read_attempts(Rows rows) {
  std::vector<Attempt> attempts;
  while (rows.step()) {
    Attempt& attempt = attempts.emplace_back();
    rows.into(attempt.job.run, attempt.job.action, attempt.job.item, attempt.version,
              attempt.number, attempt.token, attempt.executor, attempt.site, attempt.store,
              attempt.issued, attempt.started, attempt.open, attempt.basis.place,
              attempt.basis.definition, attempt.basis.params, attempt.origin.home,
              attempt.origin.host, attempt.origin.store);
    if (const auto outcome = rows.next<std::optional<Outcome>>()) {
      Verdict& verdict = attempt.verdict.emplace(Verdict{.outcome = *outcome});
      rows.into(verdict.exit_code, verdict.ended, verdict.peak_memory_kib);
      verdict.failure = read_failure(rows);
    }
  }
  return attempts;
}

}  // namespace

void SqlJobs::save(const Job& job) {
  static const std::string sql = upsert("jobs", "run, action, item", kJobColumns);
  const auto [reason, message] = to_columns(job.failure);
  db_.write(sql.c_str(), job.key.run, job.key.action, job.key.item, job.state, job.version,
            job.attempts, job.failures, job.deferrals, job.false_starts, job.memory_step,
            job.wait.what, job.wait.until, job.exit_code, job.started, job.ended, job.redo,
            job.reused_from, reason, message, to_column(job.warnings), to_column(job.values));
}

void SqlJobs::add_attempt(const Attempt& attempt) {
  db_.write(R"sql(
    INSERT INTO attempts (run, action, item, version, number, token, executor, site, store, issued, place, definition, params, home, host, home_store, open, began)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, (SELECT commits FROM ledger)))sql",
            attempt.job.run, attempt.job.action, attempt.job.item, attempt.version, attempt.number,
            attempt.token, attempt.executor, attempt.site, attempt.store, attempt.issued,
            attempt.basis.place, attempt.basis.definition, attempt.basis.params,
            attempt.origin.home, attempt.origin.host, attempt.origin.store);
}

bool SqlJobs::is_open(const Attempt& attempt) {
  return db_
      .query(
          "SELECT 1 FROM attempts WHERE run = ? AND action = ? AND item = ? AND version = ? AND "
          "open = 1",
          attempt.job.run, attempt.job.action, attempt.job.item, attempt.version)
      .step();
}

void SqlJobs::update_attempt(const Attempt& attempt) {
  const Verdict verdict = attempt.verdict.value_or(Verdict{});
  std::optional<std::string> outcome;
  if (attempt.verdict) outcome = name_of(verdict.outcome);
  const auto [reason, message] = to_columns(verdict.failure);
  db_.write(R"sql(
      UPDATE attempts SET started = ?, open = ?, outcome = ?, reason = ?, message = ?, exit_code = ?,
      ended = ?, peak_memory_kib = ?
    WHERE run = ? AND action = ? AND item = ? AND version = ? AND open = 1)sql",
            attempt.started, attempt.open, outcome, reason, message, verdict.exit_code,
            verdict.ended, verdict.peak_memory_kib, attempt.job.run, attempt.job.action,
            attempt.job.item, attempt.version);
}

void SqlJobs::save_lines(RunId run, const std::string& action, const std::string& path,
                         std::string_view text) {
  static const std::string sql = upsert("item_lines", "run, action", "run, action, path, lines");
  db_.write(sql.c_str(), run, action, path, text);
}

void SqlJobs::await(Rank run, const Strings& actions) {
  db_.write("DELETE FROM awaited WHERE run = ?", run.run);
  for (const auto& action : actions) {
    db_.write("INSERT INTO awaited (run, action, rank) VALUES (?, ?, ?)", run.run, action,
              run.negated_priority);
  }
}

std::vector<RunId> SqlJobs::awaiting_before(const std::string& action, Rank rank) {
  return db_
      .query("SELECT run FROM awaited WHERE action = ? AND (rank, run) < (?, ?) ORDER BY rank, run",
             action, rank.negated_priority, rank.run)
      .all<RunId>();
}

void SqlJobs::reopen(RunId run) {
  db_.write(R"sql(
    UPDATE attempts SET open = 1
    WHERE run = ?1 AND outcome = 'failed' AND ended IS NULL AND reason <> 'rejected'
      AND (action, item, version) IN (SELECT action, item, version FROM jobs WHERE run = ?1))sql",
            run);
  db_.write("DELETE FROM jobs WHERE run = ? AND version = 0 AND reused_from IS NULL", run);
  db_.write(R"sql(
    UPDATE jobs SET state = 'waiting', failures = 0, false_starts = 0, waiting_for = '',
      waiting_until = NULL
    WHERE run = ? AND state IN ('waiting', 'failed', 'cancelled'))sql",
            run);
}

void SqlJobs::forget_reused(RunId run) {
  db_.write("DELETE FROM jobs WHERE run = ? AND reused_from IS NOT NULL", run);
}

void SqlJobs::redo(RunId run, const Strings& actions) {
  for (const auto& action : actions) {
    db_.write("DELETE FROM item_lines WHERE run = ? AND action = ?", run, action);
    db_.write("DELETE FROM jobs WHERE run = ? AND action = ? AND version = 0", run, action);
    db_.write(R"sql(
        UPDATE jobs SET state = 'waiting', failures = 0, false_starts = 0, waiting_for = '',
          waiting_until = NULL, passed_on = '',
          redo = CASE WHEN item IN (
            SELECT item FROM attempts WHERE open = 1 AND run = ?1 AND action = ?2) THEN 1 ELSE 0 END
        WHERE run = ?1 AND action = ?2)sql",
              run, action);
  }
}

std::vector<Params> SqlJobs::values(RunId run, const std::string& action,
                                    const std::optional<std::string>& item) {
  constexpr const char* kAll =
      "SELECT passed_on FROM jobs WHERE run = ? AND action = ? AND passed_on <> ''";
  static const std::string one = fmt::format("{} AND item = ?", kAll);
  return read_all_values(item ? db_.query(one.c_str(), run, action, *item)
                              : db_.query(kAll, run, action));
}

std::optional<std::string> SqlJobs::lines(RunId run, const std::string& action,
                                          const std::string& path) {
  return db_.value<std::string>(
      "SELECT lines FROM item_lines WHERE run = ? AND action = ? AND path = ?", run, action, path);
}

bool SqlJobs::any(RunId run) {
  return db_.query("SELECT 1 FROM jobs WHERE run = ? LIMIT 1", run).step();
}

std::optional<Job> SqlJobs::find(const JobKey& key) {
  return std::move(find_each(key.run, key.action, {&key.item, 1}).front());
}

std::vector<std::optional<Job>> SqlJobs::find_each(RunId run, const std::string& action,
                                                   std::span<const std::string> items) {
  static const std::string sql =
      fmt::format("SELECT {} FROM jobs WHERE run = ? AND action = ? AND item = ?", kJobColumns);
  std::vector<std::optional<Job>> jobs(items.size());
  db_.query_each(
      sql.c_str(), items.size(),
      [&](std::size_t i) { return std::vector<Value>{run, action, items[i]}; },
      [&](std::size_t i, Rows rows) {
        if (rows.step()) jobs[i] = read_job(rows);
      });
  return jobs;
}

std::vector<Attempt> SqlJobs::one_for_each_store(RunId run) {
  static const std::string sql = fmt::format(
      "SELECT {} FROM attempts WHERE run = ?1 AND token IN ("
      "SELECT min(token) FROM attempts WHERE run = ?1 AND home <> 0 GROUP BY home, store)",
      kAttemptColumns);
  return read_attempts(db_.query(sql.c_str(), run));
}

void SqlJobs::each(RunId run, const std::string& action, const std::function<void(Job)>& visit) {
  static const std::string sql =
      fmt::format("SELECT {} FROM jobs WHERE run = ? AND action = ?", kJobColumns);
  for (Rows rows = db_.query(sql.c_str(), run, action); rows.step();) visit(read_job(rows));
}

void SqlJobs::each_item(RunId run, const std::string& action,
                        const std::function<void(const std::string&)>& visit) {
  Rows rows = db_.query("SELECT item FROM jobs WHERE run = ? AND action = ?", run, action);
  while (rows.step()) visit(rows.next<std::string>());
}

std::vector<Attempt> SqlJobs::open_attempts(RunId run) {
  static const std::string sql = fmt::format(
      "SELECT {} FROM attempts INDEXED BY one_open_attempt WHERE open = 1 AND run = ? "
      "ORDER BY issued",
      kAttemptColumns);
  return read_attempts(db_.query(sql.c_str(), run));
}

std::vector<Attempt> SqlJobs::attempts(const JobKey& key) {
  static const std::string sql = fmt::format(
      "SELECT {} FROM attempts WHERE run = ? AND action = ? AND item = ? "
      "AND coalesce(outcome, '') <> 'withdrawn' ORDER BY version",
      kAttemptColumns);
  return read_attempts(db_.query(sql.c_str(), key.run, key.action, key.item));
}

std::vector<RunId> SqlJobs::in_flight(const std::string& action) {
  return db_
      .query("SELECT run FROM attempts WHERE open = 1 AND action = ? AND outcome IS NULL", action)
      .all<RunId>();
}

Strings SqlJobs::remote_sites() {
  return db_.query("SELECT DISTINCT site FROM attempts WHERE executor <> ?", kLocalExecutor)
      .all<std::string>();
}

}  // namespace holdfast
