#include "ledger/schema.h"

#include <array>

#include "base/host.h"

namespace holdfast {
namespace {

// Step N takes a ledger from format N to N + 1. A released step never changes. Times are Unix
// microseconds. A Moment is the number of commits so far. Lists and maps are JSON. `last_run` and
// `last_recipe` are the highest ids as of the last deletion, so that none is given twice.
constexpr std::array kMigrations{R"sql(
CREATE TABLE ledger (
  id TEXT NOT NULL,
  commits INTEGER NOT NULL,
  last_run INTEGER NOT NULL,
  last_recipe INTEGER NOT NULL,
  moved_to TEXT,
  moved INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE recipes (
  id INTEGER PRIMARY KEY ,
  hash INTEGER NOT NULL,
  file TEXT NOT NULL,
  targets TEXT NOT NULL,
  remote INTEGER NOT NULL,
  plan TEXT NOT NULL
);
CREATE INDEX recipes_remote ON recipes (id) WHERE remote = 1;
CREATE INDEX recipes_by_hash ON recipes (hash);

CREATE TABLE runs (
  id INTEGER PRIMARY KEY ,
  state TEXT NOT NULL,
  recipe INTEGER NOT NULL,
  rank INTEGER NOT NULL,
  served INTEGER NOT NULL,
  due INTEGER NOT NULL DEFAULT 0,
  assume_dead INTEGER NOT NULL,
  ending TEXT,
  leader INTEGER NOT NULL,
  leader_host TEXT NOT NULL,
  leader_pid INTEGER NOT NULL,
  owner INTEGER NOT NULL,
  created INTEGER NOT NULL,
  started INTEGER,
  resumed INTEGER,
  ended INTEGER,
  waiting_for TEXT NOT NULL,
  waiting_until INTEGER,
  lock_files TEXT NOT NULL,
  options TEXT NOT NULL,
  key TEXT,
  refused INTEGER NOT NULL,
  params TEXT NOT NULL,
  message TEXT NOT NULL,
  CHECK (ended IS NULL OR leader = 0)
);
CREATE INDEX runs_by_state ON runs (state, id);
CREATE INDEX runs_due ON runs (rank, id) WHERE due = 1;
CREATE INDEX runs_due_by_recipe ON runs (recipe, rank, id) WHERE due = 1;
CREATE INDEX runs_due_later ON runs (id) WHERE due = 2;
CREATE INDEX runs_with_leader ON runs (id) WHERE leader <> 0;

CREATE TABLE keys (
  key TEXT PRIMARY KEY,
  run INTEGER NOT NULL,
  given INTEGER NOT NULL,
  resolved INTEGER NOT NULL,
  ended_as TEXT
) WITHOUT ROWID;

CREATE TABLE locks (
  name TEXT NOT NULL,
  run INTEGER NOT NULL,
  since INTEGER NOT NULL,
  held INTEGER NOT NULL,
  PRIMARY KEY (name)
) WITHOUT ROWID;
CREATE INDEX locks_held ON locks (run) WHERE held = 1;

CREATE TABLE waiters (
  run INTEGER NOT NULL,
  name TEXT NOT NULL,
  rank INTEGER NOT NULL,
  served INTEGER NOT NULL,
  PRIMARY KEY (run, name)
) WITHOUT ROWID;
CREATE INDEX waiters_in_line ON waiters (name, served, rank, run);

CREATE TABLE awaited (
  run INTEGER NOT NULL,
  action TEXT NOT NULL,
  rank INTEGER NOT NULL,
  PRIMARY KEY (run, action)
) WITHOUT ROWID;

CREATE TABLE item_lines (
  run INTEGER NOT NULL,
  action TEXT NOT NULL,
  path TEXT NOT NULL,
  lines TEXT NOT NULL,
  PRIMARY KEY (run, action)
);

CREATE TABLE jobs (
  run INTEGER NOT NULL,
  action TEXT NOT NULL,
  item TEXT NOT NULL,
  state TEXT NOT NULL,
  version INTEGER NOT NULL,
  attempts INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  deferrals INTEGER NOT NULL,
  false_starts INTEGER NOT NULL,
  memory_step INTEGER NOT NULL,
  redo INTEGER NOT NULL,
  reused_from INTEGER,
  passed_on TEXT NOT NULL,
  waiting_for TEXT NOT NULL,
  waiting_until INTEGER,
  reason TEXT,
  message TEXT,
  exit_code INTEGER,
  warnings TEXT NOT NULL,
  started INTEGER,
  ended INTEGER,
  PRIMARY KEY (run, action, item),
  CHECK (attempts <= version)
) WITHOUT ROWID;

CREATE TABLE attempts (
  run INTEGER NOT NULL,
  action TEXT NOT NULL,
  item TEXT NOT NULL,
  version INTEGER NOT NULL,
  number INTEGER NOT NULL,
  token TEXT NOT NULL,
  executor TEXT NOT NULL,
  site TEXT NOT NULL,
  store TEXT NOT NULL,
  home INTEGER NOT NULL,
  host TEXT NOT NULL,
  home_store TEXT NOT NULL,
  issued INTEGER NOT NULL,
  began INTEGER NOT NULL,
  place INTEGER NOT NULL,
  definition INTEGER NOT NULL,
  params INTEGER NOT NULL,
  started INTEGER,
  open INTEGER NOT NULL,
  outcome TEXT,
  reason TEXT,
  message TEXT,
  exit_code INTEGER,
  ended INTEGER,
  peak_memory_kib INTEGER,
  PRIMARY KEY (run, action, item, version),
  CHECK (open = 1 OR outcome IS NOT NULL),
  CHECK (outcome <> 'succeeded' OR (coalesce(exit_code, 1) = 0 AND ended IS NOT NULL))
) WITHOUT ROWID;
CREATE UNIQUE INDEX one_open_attempt ON attempts (action, run, item) WHERE open = 1;

CREATE TABLE results (
  file INTEGER NOT NULL,
  action TEXT NOT NULL,
  item TEXT NOT NULL,
  place INTEGER NOT NULL,
  run INTEGER NOT NULL,
  good INTEGER NOT NULL,
  definition INTEGER NOT NULL,
  params INTEGER NOT NULL,
  began INTEGER NOT NULL,
  ended INTEGER NOT NULL,
  outputs INTEGER NOT NULL,
  passed_on TEXT NOT NULL,
  PRIMARY KEY (file, action, item, place)
) WITHOUT ROWID;
CREATE TABLE files_that_reuse (file INTEGER PRIMARY KEY);

CREATE TABLE bookmarks (
  file TEXT NOT NULL,
  pipeline TEXT NOT NULL,
  rule TEXT NOT NULL,
  done_until INTEGER NOT NULL,
  next INTEGER NOT NULL,
  last_run INTEGER NOT NULL,
  PRIMARY KEY (file, pipeline)
) WITHOUT ROWID;
)sql"};

constexpr auto kFormat = static_cast<std::int64_t>(kMigrations.size());

}  // namespace

void migrate(Database& database, const std::string& name) {
  if (database.format() == kFormat) return;
  database.begin();
  const std::int64_t found = database.format();
  if (found > kFormat) {
    throw LedgerError{
        broken_error("the ledger {} has format {}, and this holdfast knows only {}; upgrade it",
                     name, found, kFormat)};
  }
  for (std::int64_t format = found; format < kFormat; ++format) {
    database.upgrade(kMigrations.at(static_cast<std::size_t>(format)), format + 1);
  }
  if (found == 0) {
    database.write("INSERT INTO ledger (id, commits, last_run, last_recipe) VALUES (?, 0, 0, 0)",
                   fmt::format("{:012x}", random_bits() >> 16U));
  }
  database.commit();
}

}  // namespace holdfast
