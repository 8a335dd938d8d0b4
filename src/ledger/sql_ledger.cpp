#include "ledger/sql_ledger.h"

#include <unistd.h>

#include "base/host.h"

namespace holdfast {

std::string make_state_directory(const std::string& path) {
  if (!file_info(path)) {
    make_directories(path, kPrivateDirectory);
    write_file(path + "/.gitignore", "*\n");
  }
  make_directories(path);
  return path;
}

std::string presence_path(const std::string& state_directory) {
  return state_directory + "/presence";
}

// They lie above 0, and mostly below the hashes that stand for attempts.
LeaderId new_leader_id() { return static_cast<LeaderId>(random_bits() >> 4U) + 1; }

SqlLedger::SqlLedger(Database& database, const std::string& state_directory, LeaderId id)
    : db_(database),
      presence_(presence_path(state_directory)),
      runs_(
          db_, [this](LeaderId leader) { return leader == self_.id || alive(leader); },
          parent_of(state_directory)),
      locks_(db_, runs_),
      jobs_(db_, runs_),
      results_(db_, runs_),
      self_{id, host_name(), getpid()} {}

void SqlLedger::identify(std::int64_t place) {
  Rows rows = db_.query("SELECT id FROM ledger");
  if (!rows.step()) throw rows.damaged();
  lineage_ = rows.next<std::string>();
  id_ = fmt::format("{}{:04x}", lineage_, stable_hash(std::to_string(place)) % 0x10000);
}

void SqlLedger::commit() {
  if (!db_.in_transaction()) return;
  if (!db_.dirty()) return db_.commit();
  db_.write("UPDATE ledger SET commits = commits + 1");
  commit_changes();
}

const Leader& SqlLedger::self() {
  if (!present_) present_ = presence_.announce(self_.id);
  return self_;
}

Run SqlLedger::freeze_at(RunId id) {
  // Whether a leader died on its run, or ended it and left, cannot be told from one frozen view.
  while (true) {
    const Run live = runs_.find(id).value();
    db_.freeze();
    Run frozen = runs_.find(id).value();
    if (frozen.leader.id == live.leader.id) {
      frozen.leader_alive = live.leader_alive;
      return frozen;
    }
    db_.thaw();
  }
}

}  // namespace holdfast
