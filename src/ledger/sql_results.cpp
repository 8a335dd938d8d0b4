#include "ledger/sql_results.h"

#include "ledger/columns.h"

namespace holdfast {

std::int64_t SqlResults::id_of(const std::string& file) {
  if (last_file_.first != file) last_file_ = {file, stable_hash(runs_.stored_path(file))};
  return last_file_.second;
}

void SqlResults::record(const std::string& file, const Attempt& attempt) {
  const Verdict& verdict = attempt.verdict.value();
  db_.write(R"sql(
      INSERT INTO results (file, action, item, place, run, good, definition, params, began, ended,
        outputs, passed_on)
      SELECT ?, action, item, place, run, ?, definition, params, began,
        (SELECT commits FROM ledger), ?, ?
      FROM attempts WHERE run = ? AND action = ? AND item = ? AND version = ?
      ON CONFLICT (file, action, item, place) DO UPDATE
      SET good = CASE WHEN results.ended <= excluded.began
          OR (results.run, results.began) = (excluded.run, excluded.began) THEN excluded.good ELSE 0 END,
        run = excluded.run, definition = excluded.definition, params = excluded.params,
        began = excluded.began, ended = excluded.ended, outputs = excluded.outputs,
        passed_on = excluded.passed_on)sql",
            id_of(file), verdict.outcome == Outcome::succeeded, verdict.outputs,
            to_column(verdict.values), attempt.job.run, attempt.job.action, attempt.job.item,
            attempt.version);
}

void SqlResults::record_fact(const std::string& file, const JobKey& action, const Fact& fact) {
  db_.write(R"sql(
      INSERT INTO results (file, action, item, place, run, good, definition, params, began, ended,
        outputs, passed_on)
      VALUES (?, ?, '', ?, ?, 0, ?, 0, 0, ? * (SELECT commits FROM ledger), 0, '')
      ON CONFLICT (file, action, item, place) DO UPDATE
      SET run = excluded.run, definition = excluded.definition, ended = excluded.ended)sql",
            id_of(file), action.action, fact.place, action.run, fact.hash, !fact.always);
}

void SqlResults::keep(const std::string& file) {
  db_.write("INSERT INTO files_that_reuse (file) VALUES (?) ON CONFLICT DO NOTHING", id_of(file));
}

std::optional<Result> SqlResults::find(const std::string& file, const std::string& action,
                                       const std::string& item, std::int64_t place) {
  Rows rows = db_.query(R"sql(
      SELECT run, good, definition, params, began, ended, outputs, passed_on FROM results
      WHERE file = ? AND action = ? AND item = ? AND place = ?)sql",
                        id_of(file), action, item, place);
  if (!rows.step()) return std::nullopt;
  Result result{.basis = {.place = place}};
  rows.into(result.run, result.good, result.basis.definition, result.basis.params, result.began,
            result.ended, result.outputs);
  read_column(rows, result.values);
  return result;
}

Moment SqlResults::latest(const std::string& file, const std::string& action,
                          const std::optional<std::string>& item) {
  constexpr const char* kAll = "SELECT max(ended) FROM results WHERE file = ? AND action = ?";
  static const std::string one = fmt::format("{} AND item = ?", kAll);
  return (item ? db_.value<Moment>(one.c_str(), id_of(file), action, *item)
               : db_.value<Moment>(kAll, id_of(file), action))
      .value_or(0);
}

std::vector<Params> SqlResults::values(const std::string& file, const std::string& action,
                                       const std::optional<std::string>& item,
                                       std::int64_t params) {
  constexpr const char* kAll = R"sql(
      SELECT passed_on FROM results AS own
      WHERE file = ?1 AND action = ?2 AND params = ?3 AND passed_on <> '' AND NOT EXISTS (
        SELECT 1 FROM results
        WHERE file = ?1 AND action = ?2 AND item = own.item AND params = ?3 AND ended > own.ended))sql";
  static const std::string one = fmt::format("{} AND item = ?4", kAll);
  return read_all_values(item ? db_.query(one.c_str(), id_of(file), action, params, *item)
                              : db_.query(kAll, id_of(file), action, params));
}

bool SqlResults::any_values(const std::string& file, const std::string& action) {
  return db_
      .query("SELECT 1 FROM results WHERE file = ? AND action = ? AND passed_on <> '' LIMIT 1",
             id_of(file), action)
      .step();
}

std::set<std::pair<std::string, std::int64_t>> SqlResults::unsettled(const std::string& action,
                                                                     RunId own) {
  std::set<std::pair<std::string, std::int64_t>> places;
  Rows rows = db_.query(
      "SELECT item, place FROM attempts WHERE open = 1 AND action = ? AND run <> ? AND outcome IS "
      "NULL",
      action, own);
  while (rows.step()) {
    auto item = rows.next<std::string>();
    places.emplace(std::move(item), rows.next<std::int64_t>());
  }
  return places;
}

}  // namespace holdfast
