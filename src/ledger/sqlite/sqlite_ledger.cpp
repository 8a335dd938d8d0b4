#include "ledger/sqlite/sqlite_ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "ledger/schema.h"

namespace holdfast {
namespace {

// Among the ids of leaders.

constexpr std::int64_t kServerId = 0;

constexpr std::int64_t kPageBytes = 4096;
constexpr std::size_t kCountDigits = 18;

std::string database_path(const std::string& directory) { return directory + "/ledger.db"; }
std::string count_path(const std::string& directory) { return directory + "/ledger.count"; }

std::int64_t counted_commits(const std::string& directory) {
  return parse_integer(trim(read_file(count_path(directory)).value_or(""))).value_or(0);
}

// A ledger appears whole or not at all, so one with no tables is damaged, never new.
void create(const std::string& directory) {
  const std::string path = database_path(directory);
  const std::string draft = fmt::format("{}.{:x}.tmp", path, random_bits());
  write_file(draft, "");
  try {
    {
      SqliteDatabase database{draft};
      database.script(fmt::format(
          "PRAGMA page_size = {}; PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY",
          kPageBytes));
      migrate(database, path);
      database.script("PRAGMA journal_mode = WAL");
    }
    sync_path(draft);
    if (link(draft.c_str(), path.c_str()) != 0 && errno != EEXIST) throw os_error("write", path);
  } catch (const Error&) {
    remove_file(draft);
    throw;
  }
  remove_file(draft);
  sync_path(directory);
  sync_path(parent_of(directory));
}

// The checks that SQLite does not make: it takes a missing or empty file for a new database, and
// fills a page that is cut short with zeros.
std::string usable_database(const std::string& directory) {
  std::string path = database_path(directory);
  const bool used = counted_commits(directory) > 0;
  const auto info = file_info(path);
  if (!info && used) throw damaged_ledger(path, "the file is missing");
  if (!info) create(directory);
  if (info && (info->size == 0 || (info->size % kPageBytes != 0 && !file_info(path + "-wal")))) {
    throw damaged_ledger(path, "the file is cut short");
  }
  return path;
}

}  // namespace

SqliteFiles::SqliteFiles(const std::string& state_directory)
    : host_guard(make_state_directory(state_directory)), db(usable_database(state_directory)) {}

SqliteLedger::SqliteLedger(const std::string& state_directory, Use use)
    : SqliteFiles(state_directory),
      SqlLedger(db, state_directory, new_leader_id()),
      use_(use),
      doorbell_(state_directory + "/doorbell"),
      count_path_(count_path(state_directory)) {
  const std::int64_t counted = counted_commits(state_directory);
  db.script(
      "PRAGMA synchronous = FULL; PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152");
  if (db.format() <= 0) throw db.damaged("it has no tables");
  migrate(db, db.name());
  // A copy of the file has another inode.
  identify(static_cast<std::int64_t>(file_info(db.name()).value_or(FileInfo{}).inode));
  // SQLite drops a damaged end of its write-ahead log in silence.
  if (const std::int64_t found = commits(); found < counted) {
    throw db.damaged(
        fmt::format("it has {} of the {} commits that {} counts", found, counted, count_path_));
  }
}

bool SqliteLedger::exists(const std::string& state_directory) {
  return file_info(database_path(state_directory)) || file_info(count_path(state_directory));
}

std::int64_t SqliteLedger::commits() {
  Rows rows = db.query("SELECT moved_to, commits FROM ledger");
  if (!rows.step()) throw rows.damaged();
  if (const auto moved = rows.next<std::optional<std::string>>(); moved && use_ == Use::work) {
    throw LedgerError{
        broken_error("the ledger {} has been moved to {}; name that with --ledger. If `holdfast "
                     "migrate` did not finish, run it again",
                     db.name(), *moved)};
  }
  return rows.next<std::int64_t>();
}

void SqliteLedger::commit_changes() {
  const std::string count = fmt::format("{:0{}}\n", commits(), kCountDigits);
  if (!count_file_) count_file_ = open_file(count_path_, O_WRONLY | O_CREAT);
  const Fd bell = serving_ ? Fd{} : doorbell_.reach();
  db.commit();
  Doorbell::ring(bell);
  // A count that falls behind does no harm, so a failure here is none.
  std::ignore = pwrite(count_file_.get(), count.data(), count.size(), 0);
}

bool SqliteLedger::changed_by_others() {
  const std::int64_t version = db.others_commits();
  return std::exchange(data_version_, version) != version;
}

bool SqliteLedger::has_server() { return serving_ || presence().present(kServerId); }

bool SqliteLedger::become_server() {
  serving_ = presence().announce_alone(kServerId);
  if (!serving_) return false;
  doorbell_.listen();
  // A writer that found nobody listening has committed by the time this gets its turn.
  db.begin();
  db.commit();
  return true;
}

bool SqliteLedger::answer_doorbell(bool readable) {
  if (readable) doorbell_.listen();
  return readable;
}

void SqliteLedger::check_integrity() {
  const std::string finding = db.value<std::string>("PRAGMA quick_check(1)").value_or("");
  if (finding != "ok") throw db.damaged(printable(finding));
}

}  // namespace holdfast
