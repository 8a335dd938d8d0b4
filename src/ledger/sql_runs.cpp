#include "ledger/sql_runs.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/files.h"
#include "ledger/columns.h"

namespace holdfast {
namespace {

// ?1 is the state, for the callers that put it in `scope`.
std::string selection(std::string_view scope, std::string_view order = "id DESC") {
  return fmt::format(R"sql(
    SELECT id, state, leader FROM runs WHERE {}
      AND (?2 IS NULL OR recipe IN (SELECT id FROM recipes WHERE replace(targets, ?2, '') <> targets))
      AND (?3 IS NULL OR coalesce(ended, resumed, started, created) >= ?3)
      AND (?4 IS NULL OR owner = ?4 AND refused = 0)
      AND (?5 IS NULL OR recipe IN (SELECT id FROM recipes WHERE file = ?5))
    ORDER BY {} LIMIT ?6)sql",
                     scope, order);
}

std::string whole_runs(std::string_view which) {
  return fmt::format(R"sql(
      SELECT runs.id, state, recipe, -rank, served, assume_dead, leader, leader_host, leader_pid,
        owner, created, started, resumed, ended, waiting_for, waiting_until, key, refused, message,
        ending, file, targets, lock_files, options, params
      FROM runs LEFT JOIN recipes ON recipes.id = recipe {})sql",
                     which);
}

std::int64_t highest_id(Rows rows) {
  if (!rows.step()) throw rows.damaged();
  const auto deleted = rows.next<std::int64_t>();
  return std::max(deleted, rows.next<std::optional<std::int64_t>>().value_or(0));
}

}  // namespace

std::string SqlRuns::stored_path(const std::string& file) const {
  return parent_of(file) == project_ ? file.substr(file.rfind('/') + 1) : file;
}

RecipeId SqlRuns::add_recipe(const Recipe& recipe) {
  const std::string file = stored_path(recipe.file);
  const std::string targets = to_column(recipe.targets);
  const std::int64_t hash = stable_hash(recipe.plan);
  db_.begin();
  const auto known = db_.value<RecipeId>(
      "SELECT id FROM recipes WHERE hash = ? AND file = ? AND targets = ? AND plan = ?", hash, file,
      targets, recipe.plan);
  if (known) return *known;
  const RecipeId id =
      highest_id(db_.query("SELECT last_recipe, (SELECT max(id) FROM recipes) FROM ledger")) + 1;
  db_.write("INSERT INTO recipes (id, hash, file, targets, remote, plan) VALUES (?, ?, ?, ?, ?, ?)",
            id, hash, file, targets, recipe.remote, recipe.plan);
  return id;
}

std::string SqlRuns::plan(RecipeId recipe) {
  auto plan = db_.value<std::string>("SELECT plan FROM recipes WHERE id = ?", recipe);
  if (!plan) throw db_.damaged("a run's plan is missing");
  return std::move(*plan);
}

RunId SqlRuns::add(const Run& run) {
  db_.begin();
  std::optional<RunId>& last = memory_.last_id();
  const RunId id = last.emplace((last ? *last : last_id()) + 1);
  db_.write(R"sql(
    INSERT INTO runs (id, state, recipe, rank, served, assume_dead, leader, leader_host, leader_pid,
                      owner, created, started, waiting_for, lock_files, options, key, params,
                      refused, message)
    VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?))sql",
            id, run.stored_state, run.recipe, run.rank().negated_priority, run.served,
            run.leader.id, run.leader.host, run.leader.pid, run.user, run.created, run.started,
            run.wait.what, to_column(run.lock_files), to_column(run.options), run.key,
            to_column(run.params), run.refused, run.message);
  return id;
}

void SqlRuns::update(const Run& run) {
  ensure(db_.in_transaction());
  db_.write(R"sql(
    UPDATE runs SET state = ?1, recipe = ?2, served = ?3,
      due = CASE WHEN ?1 = 'queued' AND ?5 = 0 THEN due ELSE 0 END,
      assume_dead = ?4, leader = ?5, leader_host = ?6, leader_pid = ?7, started = ?8, resumed = ?9,
      ended = ?10, waiting_for = ?11, waiting_until = ?12, lock_files = ?13, options = ?14, params = ?15, ending = ?17
    WHERE id = ?16)sql",
            run.stored_state, run.recipe, run.served, run.assume_dead, run.leader.id,
            run.leader.host, run.leader.pid, run.started, run.resumed, run.ended, run.wait.what,
            run.wait.until, to_column(run.lock_files), to_column(run.options),
            to_column(run.params), run.id, run.ending);
  memory_.note(run);
  // It may be due still.
  if (run.stored_state == RunState::queued) memory_.drop_head();
}

std::optional<Run> SqlRuns::find(RunId id) {
  // A leader may end its run and exit between the read and the look at its lock. So it has died on
  // the run only if the run still names it afterwards.
  for (LeaderId dead = 0;;) {
    auto run = read(id);
    if (run) run->leader_alive = false;
    if (!run || run->leader.id <= 0 || run->leader.id == dead) return run;
    run->leader_alive = alive_(run->leader.id);
    if (run->leader_alive) return run;
    dead = run->leader.id;
  }
}

std::optional<Run> SqlRuns::read(RunId id) {
  static const std::string sql = whole_runs("WHERE runs.id = ?");
  if (const Run* known = memory_.find(id)) return *known;
  Rows rows = db_.query(sql.c_str(), id);
  if (!rows.step()) return std::nullopt;
  Run run = read_run(rows);
  memory_.note(run);
  return run;
}

bool SqlRuns::led_by(RunId id, LeaderId leader) {
  db_.begin();
  const auto leads = [&](const Run& run) { return run.leader.id == leader && !run.ended; };
  if (const Run* known = memory_.find(id)) return leads(*known);
  const auto run = read(id);
  return run && leads(*run);
}

Run SqlRuns::read_run(Rows& rows) const {
  Run run;
  rows.into(run.id, run.stored_state, run.recipe, run.priority, run.served, run.assume_dead,
            run.leader.id, run.leader.host, run.leader.pid, run.user, run.created, run.started,
            run.resumed, run.ended, run.wait.what, run.wait.until, run.key, run.refused,
            run.message, run.ending, run.file);
  run.file = path_from(project_, run.file);
  read_column(rows, run.targets);
  read_column(rows, run.lock_files);
  read_column(rows, run.options);
  read_column(rows, run.params);
  return run;
}

std::vector<RunId> SqlRuns::select(const RunFilter& filter) {
  static const std::string any = selection("?1 IS NULL");
  // Put so that no index but the one on state can serve it.
  static const std::string by_state = selection("state BETWEEN ?1 AND ?1", "state DESC, id DESC");
  static const std::string led = selection("leader <> 0");
  std::optional<std::string> file;
  if (filter.file) file = stored_path(*filter.file);

  // As it stands in a list of JSON.
  std::optional<std::string> target;
  if (filter.target) {
    const std::string list = to_column(Strings{*filter.target});
    target = list.substr(1, list.size() - 2);
  }
  std::vector<RunId> ids;
  const auto search = [&](const std::string& sql, std::optional<RunState> state) {
    // The others are told apart by their leaders, after the query.
    const bool exact = filter.limit != 0 && (filter.states.empty() || (state && has_ended(*state)));
    const auto most =
        exact ? static_cast<std::int64_t>(filter.limit) : std::numeric_limits<std::int64_t>::max();
    collect(filter, db_.query(sql.c_str(), state, target, filter.since, filter.user, file, most),
            ids);
  };
  if (filter.states.empty()) search(any, std::nullopt);
  for (const RunState state : filter.states) {
    search(by_state, state);
    if (state == RunState::interrupted) search(led, std::nullopt);
  }
  std::ranges::sort(ids, std::greater{});
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  if (filter.limit != 0 && ids.size() > filter.limit) ids.resize(filter.limit);
  return ids;
}

void SqlRuns::collect(const RunFilter& filter, Rows rows, std::vector<RunId>& ids) {
  const std::size_t before = ids.size();
  while ((filter.limit == 0 || ids.size() - before < filter.limit) && rows.step()) {
    const auto id = rows.next<RunId>();
    const auto stored = rows.next<RunState>();
    const auto leader = rows.next<LeaderId>();
    const auto state = [&] {
      return effective_state(stored, leader < 0 || (leader > 0 && !alive_(leader)));
    };
    if (filter.states.empty() || std::ranges::count(filter.states, state()) > 0) ids.push_back(id);
  }
}

std::vector<UnderWay> SqlRuns::under_way() {
  Rows rows = db_.query(R"sql(
      SELECT id, leader FROM runs WHERE leader <> 0
      UNION SELECT id, leader FROM runs WHERE state = 'cancelling'
      UNION SELECT id, leader FROM runs
        WHERE id IN (SELECT run FROM locks INDEXED BY locks_held WHERE held = 1)
      ORDER BY id)sql");
  std::vector<UnderWay> all;
  std::map<LeaderId, bool> alive;
  while (rows.step()) {
    auto& [run, leader] = all.emplace_back();
    rows.into(run, leader);
    if (!alive.contains(leader)) alive[leader] = leader > 0 && alive_(leader);
    if (!alive[leader]) leader = 0;
  }
  return all;
}

std::optional<std::pair<RecipeId, Rank>> SqlRuns::head() {
  static const std::string sql = whole_runs("WHERE due = 1 ORDER BY rank, runs.id LIMIT ?");
  if (memory_.head().empty()) {
    std::vector<Run> runs;
    Rows rows = db_.query(sql.c_str(), db_.in_transaction() ? memory_.head_size() : 1);
    while (rows.step()) runs.push_back(read_run(rows));
    if (runs.empty()) return std::nullopt;
    if (!db_.in_transaction()) return std::pair{runs[0].recipe, runs[0].rank()};
    memory_.set_head(std::move(runs));
  }
  const Run& first = *memory_.find(memory_.head().front());
  return std::pair{first.recipe, first.rank()};
}

std::optional<Rank> SqlRuns::first_due(const std::set<RecipeId>& except, bool only_remote) {
  std::optional<Rank> first;
  RecipeId recipe = 0;
  const auto consider = [&](Rows rows) {
    if (!rows.step()) return false;
    Rank rank;
    rows.into(recipe, rank.negated_priority, rank.run);
    if (!except.contains(recipe)) first = std::min(rank, first.value_or(rank));
    return true;
  };
  if (only_remote) {
    for (const RecipeId id : db_.query("SELECT id FROM recipes WHERE remote = 1").all<RecipeId>()) {
      consider(db_.query(R"sql(
        SELECT recipe, rank, id FROM runs WHERE due = 1 AND recipe = ? ORDER BY rank, id LIMIT 1)sql",
                         id));
    }
    return first;
  }
  const auto front = head();
  if (!front) return std::nullopt;
  if (!except.contains(front->first)) return front->second;
  // Skipping a recipe run by run could take a million steps, so ask each recipe for its first.
  for (recipe = 0; consider(db_.query(R"sql(
      SELECT recipe, rank, id FROM runs WHERE due = 1 AND recipe > ?
      ORDER BY recipe, rank, id LIMIT 1)sql",
                                      recipe));) {
  }
  return first;
}

void SqlRuns::set_due(RunId id, Due due) {
  db_.write("UPDATE runs SET due = ? WHERE id = ?", static_cast<int>(due), id);
  due == Due::yes ? memory_.drop_head() : memory_.forget(id);
}

void SqlRuns::call(RunId id) {
  db_.write("UPDATE runs SET due = 1 WHERE id = ? AND due <> 1 AND state = 'queued'", id);
  memory_.drop_head();
}

RunId SqlRuns::make_due_again(RunId after, std::size_t most) {
  const auto ids = db_.query("SELECT id FROM runs WHERE due = 2 AND id > ? ORDER BY id LIMIT ?",
                             after, static_cast<std::int64_t>(most))
                       .all<RunId>();
  for (const RunId id : ids) call(id);
  return ids.size() < most ? 0 : ids.back();
}

bool SqlRuns::any_served_left() {
  return db_
      .query(R"sql(
    SELECT 1 FROM runs WHERE state IN ('queued', 'running', 'cancelling') AND served = 1
    LIMIT 1)sql")
      .step();
}

bool SqlRuns::any_queued() {
  return db_.query("SELECT 1 FROM runs WHERE state = 'queued' AND served = 1 LIMIT 1").step();
}

std::vector<Bookmark> SqlRuns::bookmarks(const std::string& file) {
  std::vector<Bookmark> all;
  Rows rows = db_.query(
      "SELECT pipeline, rule, done_until, next, last_run FROM bookmarks WHERE file = ? ORDER BY "
      "pipeline",
      stored_path(file));
  while (rows.step()) {
    Bookmark& mark = all.emplace_back();
    rows.into(mark.pipeline, mark.rule, mark.done_until, mark.next, mark.last_run);
  }
  return all;
}

void SqlRuns::set_bookmarks(const std::string& file, const std::vector<Bookmark>& bookmarks) {
  const std::string path = stored_path(file);
  db_.write("DELETE FROM bookmarks WHERE file = ?", path);
  for (const Bookmark& mark : bookmarks) {
    db_.write(
        "INSERT INTO bookmarks (file, pipeline, rule, done_until, next, last_run) VALUES (?, ?, ?, "
        "?, ?, ?)",
        path, mark.pipeline, mark.rule, mark.done_until, mark.next, mark.last_run);
  }
}

void SqlRuns::add_key(const KeyUse& use) {
  db_.write("INSERT INTO keys (key, run, given, resolved) VALUES (?, ?, ?, ?)", use.key, use.run,
            use.given, use.resolved);
}

std::optional<KeyUse> SqlRuns::find_key(const std::string& key) {
  Rows rows = db_.query("SELECT run, given, resolved, ended_as FROM keys WHERE key = ?", key);
  if (!rows.step()) return std::nullopt;
  KeyUse use{.key = key};
  rows.into(use.run, use.given, use.resolved, use.ended_as);
  return use;
}

void SqlRuns::keep_ids() {
  db_.write(R"sql(
      UPDATE ledger SET last_run = coalesce((SELECT max(id) FROM runs WHERE id > last_run), last_run),
        last_recipe = coalesce((SELECT max(id) FROM recipes WHERE id > last_recipe), last_recipe))sql");
}

void SqlRuns::retract(RunId id) {
  db_.write("DELETE FROM keys WHERE key = (SELECT key FROM runs WHERE id = ?)", id);
  keep_ids();
  memory_.forget(id);
  ensure(db_.change("DELETE FROM runs WHERE id = ? AND started IS NULL RETURNING 1", id)
             .all<int>()
             .size() == 1);
}

std::size_t SqlRuns::forget_ended_before(Time time, std::size_t most) {
  keep_ids();
  const std::vector<RunId> ids = db_.query(
                                        "SELECT id FROM runs WHERE state IN ('succeeded', "
                                        "'failed', 'cancelled') AND ended < ? LIMIT ?",
                                        time, static_cast<std::int64_t>(most))
                                     .all<RunId>();
  for (const RunId id : ids) {
    db_.write(R"sql(
      UPDATE keys SET ended_as = (SELECT state FROM runs WHERE id = ?1)
      WHERE key = (SELECT key FROM runs WHERE id = ?1))sql",
              id);
    for (const char* sql :
         {"DELETE FROM attempts WHERE run = ?", "DELETE FROM jobs WHERE run = ?",
          "DELETE FROM item_lines WHERE run = ?", "DELETE FROM runs WHERE id = ?"}) {
      db_.write(sql, id);
    }
  }
  if (ids.size() < most) {
    db_.write("DELETE FROM recipes WHERE id NOT IN (SELECT DISTINCT recipe FROM runs)");
    db_.write(R"sql(
        DELETE FROM results
        WHERE file NOT IN (SELECT file FROM files_that_reuse) 
          AND NOT EXISTS (SELECT 1 FROM runs WHERE id = results.run))sql");
    // A past tenure matters only to a run that started before it and could still be resumed.
    db_.write(R"sql(
      DELETE FROM locks WHERE held = 0 AND since < ?1
        AND since < coalesce((SELECT min(started) FROM runs WHERE state <> 'succeeded'), ?1))sql",
              time);
  }
  return ids.size();
}

Strings SqlRuns::job_stores() {
  std::set<std::string> stores;
  for (Rows rows = db_.query("SELECT DISTINCT options FROM runs"); rows.step();) {
    RunOptions options;
    read_column(rows, options);
    if (options.job_store) stores.insert(*options.job_store);
  }
  return {stores.begin(), stores.end()};
}

RunId SqlRuns::last_id() {
  return highest_id(db_.query("SELECT last_run, (SELECT max(id) FROM runs) FROM ledger"));
}

}  // namespace holdfast
