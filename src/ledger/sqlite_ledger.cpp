#include "ledger/sqlite_ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "ledger/schema.h"

namespace holdfast {
namespace {

// Leaders' ids lie between this and the hashes that stand for attempts.
constexpr std::int64_t kServerId = 0;
constexpr unsigned kLeaderIdBits = 60;
constexpr std::int64_t kPageBytes = 4096;
constexpr std::size_t kCountDigits = 18;

std::string database_path(const std::string& directory) { return directory + "/ledger.db"; }
std::string count_path(const std::string& directory) { return directory + "/ledger.count"; }

std::string made_private(const std::string& directory) {
  if (!file_info(directory)) {
    make_directories(directory, kPrivateDirectory);
    write_file(directory + "/.gitignore", "*\n");
  }
  make_directories(directory);
  return directory;
}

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
      Database database{draft};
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

SqliteLedger::SqliteLedger(const std::string& state_directory)
    : host_guard_(made_private(state_directory)),
      presence_(presence_path(state_directory)),
      doorbell_(state_directory + "/doorbell"),
      count_path_(count_path(state_directory)),
      db_(usable_database(state_directory)),
      runs_(db_, presence_, parent_of(state_directory)),
      locks_(db_),
      jobs_(db_),
      results_(db_, runs_) {
  const std::int64_t counted = counted_commits(state_directory);
  db_.script(
      "PRAGMA synchronous = FULL; PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152");
  if (format_of(db_) <= 0) throw db_.damaged("it has no tables");
  migrate(db_, database_path(state_directory));

  Rows rows = db_.query("SELECT id, commits FROM ledger");
  if (!rows.step()) throw rows.damaged();
  lineage_ = rows.next<std::string>();
  // A copy of the file has another inode.
  const auto inode = file_info(database_path(state_directory)).value_or(FileInfo{}).inode;
  id_ = fmt::format("{}{:04x}", lineage_, stable_hash(std::to_string(inode)) % 0x10000);
  // SQLite drops a damaged end of its write-ahead log in silence.
  if (const auto commits = rows.next<std::int64_t>(); commits < counted) {
    throw db_.damaged(
        fmt::format("it has {} of the {} commits that {} counts", commits, counted, count_path_));
  }
}

bool SqliteLedger::exists(const std::string& state_directory) {
  return file_info(database_path(state_directory)) || file_info(count_path(state_directory));
}

std::string SqliteLedger::presence_path(const std::string& state_directory) {
  return state_directory + "/presence";
}

void SqliteLedger::commit() {
  if (!db_.in_transaction()) return;
  if (!db_.dirty()) {
    db_.commit();
    return;
  }
  db_.write("UPDATE ledger SET commits = commits + 1");
  const std::string count = fmt::format(
      "{:0{}}\n", db_.value<std::int64_t>("SELECT commits FROM ledger").value_or(0), kCountDigits);
  if (!count_file_) count_file_ = open_file(count_path_, O_WRONLY | O_CREAT);
  const Fd bell = serving_ ? Fd{} : doorbell_.reach();
  db_.commit();
  Doorbell::ring(bell);
  // A count that falls behind does no harm, so a failure here is none.
  std::ignore = pwrite(count_file_.get(), count.data(), count.size(), 0);
}

bool SqliteLedger::changed_by_others() {
  const std::int64_t version = db_.value<std::int64_t>("PRAGMA data_version").value_or(0);
  return std::exchange(data_version_, version) != version;
}

const Leader& SqliteLedger::self() {
  if (!alive_) {
    self_ = {static_cast<LeaderId>(random_bits() >> (64 - kLeaderIdBits)) + 1, host_name(),
             getpid()};
    alive_ = presence_.announce(self_.id);
  }
  return self_;
}

bool SqliteLedger::has_server() { return serving_ || presence_.present(kServerId); }

bool SqliteLedger::become_server() {
  serving_ = presence_.announce_alone(kServerId);
  if (!serving_) return false;
  doorbell_.listen();
  // A writer that found nobody listening has committed by the time this gets its turn.
  db_.begin();
  db_.commit();
  return true;
}

void SqliteLedger::check_integrity() {
  const std::string finding = db_.value<std::string>("PRAGMA quick_check(1)").value_or("");
  if (finding != "ok") throw db_.damaged(printable(finding));
}

Run SqliteLedger::freeze_at(RunId id) {
  // Whether a leader died on its run, or ended it and left, cannot be told from one frozen view.
  while (true) {
    const Run live = runs_.find(id).value();
    db_.script("BEGIN");
    Run frozen = runs_.find(id).value();
    if (frozen.leader.id == live.leader.id) {
      frozen.leader_alive = live.leader_alive;
      return frozen;
    }
    db_.script("ROLLBACK");
  }
}

}  // namespace holdfast
