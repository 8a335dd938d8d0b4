#include "ledger/postgres/pg_database.h"

#include <thread>

#include "base/events.h"
#include "base/message.h"
#include "ledger/postgres/dialect.h"

namespace holdfast::postgres {
namespace {

constexpr Duration kReconnectPause = 200ms;
constexpr std::size_t kQueriesAtOnce = 256;
constexpr int kWaitsBeforeNotice = 5;
constexpr std::string_view kLockTimeout = "55P03";
constexpr std::string_view kDiskFull = "53100";

constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED";
constexpr const char* kCommits = "SELECT commits FROM ledger";
// "hold" in ASCII.
constexpr const char* kTakeTurn = "SELECT pg_advisory_xact_lock(1752132708)";

// Ends the session of a writer that has been stopped or cut off in its turn: it has sent nothing
// for 5 s, and has not renewed a lease either, or is this process's own from before.
constexpr const char* kEvict = R"sql(
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = 1752132708 AND granted
      AND datname = current_database() AND usename = current_user
      AND wait_event LIKE 'Client%' AND state_change < clock_timestamp() - interval '5 s'
      AND (application_name = current_setting('application_name') OR NOT EXISTS (
        SELECT 1 FROM leaders WHERE 'holdfast ' || id = application_name
          AND renewed > clock_timestamp() - interval '5 s')))sql";

// What only PostgreSQL has, in format 1. `commits` has each process's last, for a day.
const Strings kOwnTables{
    "CREATE TABLE format (version BIGINT NOT NULL)",
    "INSERT INTO format VALUES (0)",
    R"sql(CREATE TABLE leaders (
      id BIGINT PRIMARY KEY, home BIGINT NOT NULL, serving BIGINT NOT NULL,
      renewed TIMESTAMPTZ NOT NULL))sql",
    "CREATE TABLE commits (process BIGINT PRIMARY KEY, serial BIGINT NOT NULL, day DATE NOT NULL)",
    "CREATE INDEX commits_by_day ON commits (day)",
    R"sql(CREATE FUNCTION short(text) RETURNS text IMMUTABLE LANGUAGE sql AS $$
      SELECT CASE WHEN octet_length($1) <= 600 THEN $1 ELSE repeat('#', 600) ||
        encode(sha256(decode(replace($1, E'\\', E'\\\\'), 'escape')), 'hex') END $$)sql"};

}  // namespace

PgDatabase::PgDatabase(Address address, LeaderId id, Start start)
    : address_(std::move(address)), id_(id), start_(start) {}

void PgDatabase::connect() {
  try {
    link_.emplace(address_, id_, [this] { return leaving_ || told_to_stop(); });
  } catch (const Trouble& trouble) {
    // libpq gives no code for a connection that is refused.
    const std::string_view why = trouble.what();
    const bool full = why.find("too many") != std::string_view::npos ||
                      why.find("slots") != std::string_view::npos;
    if (connections_ > 0 || (start_ == Start::patient && (full || !Link::answers(address_)))) throw;
    // A server that has come up in between deserves a second try.
    if (std::exchange(start_, Start::at_once) == Start::patient) return connect();
    throw LedgerError{broken_error("cannot reach the ledger {}: {}", name(), trouble.what())};
  }
  ++connections_;
  may_have_missed_ = true;
  if (listening_) link_->send_once("LISTEN holdfast");
}

void PgDatabase::absorb(const Trouble& trouble) {
  link_.reset();
  if (trouble.passing()) return;
  const Error error = broken_error("cannot use the ledger {}: {}", name(), trouble.what());
  throw LedgerError{Error{error.exit(), error.what(), trouble.state == kDiskFull ? ENOSPC : 0}};
}

void PgDatabase::wait_out(const Trouble& trouble) {
  if (told_to_stop()) {
    throw LedgerError{
        Error{Exit::broken,
              fmt::format("gave up waiting for the ledger {}: {}", name(), trouble.what()), EINTR}};
  }
  if (!std::exchange(complained_, true))
    say(fmt::format("waiting for the ledger {}: {}", name(), trouble.what()));
  std::this_thread::sleep_for(kReconnectPause);
}

void PgDatabase::use(const std::function<void(Link&)>& work) {
  for (int failures = 0;; ++failures) {
    try {
      if (!link_) connect();
      work(*link_);
      if (std::exchange(complained_, false)) say("the ledger answers again");
      return;
    } catch (const Trouble& trouble) {
      const bool at_stake = in_transaction() || std::exchange(frozen_, false);
      lose_transaction();
      absorb(trouble);
      if (at_stake)
        throw LedgerOutage{broken_error("lost the ledger {}: {}", name(), trouble.what())};
      // A connection that was closed while idle is no outage.
      if (failures > 0) wait_out(trouble);
    }
  }
}

std::unique_ptr<Cursor> PgDatabase::open(const char* sql, Values values) {
  std::unique_ptr<Cursor> rows;
  use([&](Link& link) {
    rows = link.ask(sql, values);
    link.settle();
  });
  return rows;
}

void PgDatabase::send(const char* sql, Values values) {
  use([&](Link& link) { link.send(sql, values); });
}

void PgDatabase::query_each(const char* sql, std::size_t count,
                            const std::function<std::vector<Value>(std::size_t)>& values,
                            const std::function<void(std::size_t, Rows)>& read) {
  for (std::size_t first = 0; first < count; first += kQueriesAtOnce) {
    std::vector<std::unique_ptr<Cursor>> answers(std::min(kQueriesAtOnce, count - first));
    use([&](Link& link) {
      for (std::size_t i = 0; i < answers.size(); ++i)
        answers[i] = link.ask(sql, values(first + i));
      link.settle();
    });
    for (std::size_t i = 0; i < answers.size(); ++i)
      read(first + i, {*this, std::move(answers[i])});
  }
}

std::int64_t PgDatabase::others_commits() {
  return value<std::int64_t>(kCommits).value_or(0) - own_commits_;
}

bool PgDatabase::start_transaction() {
  const std::int64_t before = seen_;
  int waits = 0;
  for (bool has_turn = false; !has_turn;) {
    use([&](Link& link) {
      try {
        if (waits > 0 && has_tables_) {
          link.send_once(kEvict);
          link.settle();
        }
        link.send(kBegin);
        link.send(kTakeTurn);
        const auto commits = has_tables_ ? link.ask(kCommits) : nullptr;
        link.settle();
        seen_ = commits && commits->step() ? commits->at(0).number - own_commits_ : -1;
        has_turn = true;
      } catch (const Trouble& trouble) {
        if (trouble.state != kLockTimeout || told_to_stop()) throw;
        link_.reset();
        if (++waits == kWaitsBeforeNotice)
          say(fmt::format("waiting for another process to finish writing {}", name()));
      }
    });
  }
  return seen_ != before;
}

void PgDatabase::commit_transaction() {
  const bool matters = dirty() && has_tables_;
  if (matters) {
    if (++serial_ == 1) write("DELETE FROM commits WHERE day < current_date - 1");
    write(R"sql(
        INSERT INTO commits (process, serial, day) VALUES (?1, ?2, current_date)
        ON CONFLICT (process) DO UPDATE SET serial = ?2, day = current_date)sql",
          id_, serial_);
    write("NOTIFY holdfast");
  }
  try {
    query("COMMIT");
  } catch (const LedgerOutage&) {
    if (!matters || !was_committed(serial_)) throw;
  }
  own_commits_ += matters ? 1 : 0;
}

bool PgDatabase::was_committed(std::int64_t serial) {
  while (true) {
    try {
      // The old session cannot commit once this one has its turn.
      begin();
      const auto last = value<std::int64_t>("SELECT serial FROM commits WHERE process = ?", id_);
      commit();
      return last == serial;
    } catch (const LedgerOutage&) {
      continue;
    } catch (const LedgerError& error) {
      throw LedgerError{
          Error{error.exit(),
                fmt::format("{}. The last change may or may not have been made", error.what()),
                error.cause()}};
    }
  }
}

void PgDatabase::freeze() {
  query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  frozen_ = true;
  // Its reader may be a pager; but an old snapshot keeps dead rows from being cleared.
  query("SET LOCAL idle_in_transaction_session_timeout = '10 min'");
}

void PgDatabase::thaw() {
  query("ROLLBACK");
  frozen_ = false;
}

std::int64_t PgDatabase::format() {
  has_tables_ =
      query("SELECT 1 FROM pg_tables WHERE schemaname = 'holdfast' AND tablename = 'format'")
          .step();
  return has_tables_ ? value<std::int64_t>("SELECT version FROM holdfast.format").value_or(0) : 0;
}

void PgDatabase::upgrade(const std::string& statements, std::int64_t format) {
  Strings all;
  if (format == 1) {
    const auto encoding = value<std::string>("SELECT current_setting('server_encoding')");
    if (encoding != "UTF8" && encoding != "SQL_ASCII") {
      throw LedgerError{broken_error("the ledger {} needs a database in UTF8, not {}", name(),
                                     encoding.value_or(""))};
    }
    all = kOwnTables;
    // Even IF NOT EXISTS takes the right to create one.
    if (!query("SELECT 1 FROM pg_namespace WHERE nspname = 'holdfast'").step())
      all.insert(all.begin(), "CREATE SCHEMA holdfast");
  }
  std::ranges::move(translate_schema(statements), std::back_inserter(all));
  use([&](Link& link) {
    for (const auto& sql : all) link.send_once(sql);
  });
  write("UPDATE format SET version = ?", format);
  has_tables_ = true;
}

void PgDatabase::say_farewell(const std::string& sql) noexcept {
  if (!link_) return;
  try {
    leaving_ = true;
    link_->send_once("ROLLBACK");
    link_->send_once(sql);
    link_->settle();
  } catch (const std::exception&) {
    link_.reset();
  }
}

void PgDatabase::listen() {
  listening_ = true;
  query("LISTEN holdfast");
}

bool PgDatabase::take_notifications() {
  if (!listening_) return false;
  bool any = false;
  use([&](Link& link) {
    // What a new connection sends first has yet to go out.
    if (may_have_missed_) link.settle();
    any = link.take_notifications();
  });
  return std::exchange(may_have_missed_, false) || any;
}

}  // namespace holdfast::postgres
