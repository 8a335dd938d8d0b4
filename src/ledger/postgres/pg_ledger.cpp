#include "ledger/postgres/pg_ledger.h"

#include <unistd.h>

#include <algorithm>

#include "base/host.h"
#include "base/message.h"
#include "ledger/schema.h"

namespace holdfast {
namespace {

// The first may only follow an outage.
constexpr int kLateRenewalsBeforeWarning = 2;

// Hosts may share the directory, and a host may have several.
std::int64_t home_in(const std::string& state_directory) {
  const std::string path = state_directory + "/home";
  if (!file_info(path)) {
    const std::string draft = fmt::format("{}.{:x}.tmp", path, random_bits());
    write_file(draft, fmt::format("{:016x}\n", random_bits()));
    sync_path(draft);
    const int cause = link(draft.c_str(), path.c_str()) == 0 ? 0 : errno;
    remove_file(draft);
    if (cause != 0 && cause != EEXIST) throw os_error("write", path, cause);
    sync_path(state_directory);
  }
  // A copy of the directory has another inode, and kernel locks of its own.
  return stable_hash(fmt::format("{} {} {}", host_name(),
                                 file_info(path).value_or(FileInfo{}).inode,
                                 read_file(path).value_or("")));
}

}  // namespace

PgSession::PgSession(const std::string& url, postgres::PgDatabase::Start start)
    : leader(new_leader_id()), db(postgres::Address{url}, leader, start) {}

PgLedger::PgLedger(const std::string& url, const std::string& state_directory, std::string store,
                   Start start)
    : PgSession(url, start),
      SqlLedger(db, make_state_directory(state_directory), leader),
      origin_{home_in(state_directory), host_name(), std::move(store)} {
  outlast_outages([&] { migrate(db, db.name()); });
  identify(db.value<std::int64_t>(
                 "SELECT oid::bigint FROM pg_database WHERE datname = current_database()")
               .value_or(0));
}

PgLedger::~PgLedger() {
  if (!lease_) return;
  lease_.reset();
  db.say_farewell(fmt::format(
      "DELETE FROM leaders WHERE id = {} OR renewed < clock_timestamp() - interval '1 day'",
      leader));
}

const Leader& PgLedger::self() {
  const Leader& self = SqlLedger::self();
  if (!lease_) lease_.emplace(db.address(), leader, origin_.home);
  // It may have run out in an outage, or been lost with a transaction.
  if (renewed_on_ != db.connections()) {
    lease_->renew(db);
    renewed_on_ = db.connections();
  }
  return self;
}

bool PgLedger::alive(LeaderId other) {
  const auto home = postgres::Lease::home_of(db, other);
  return home && (*home != origin_.home || presence().present(other));
}

bool PgLedger::changed_by_others() {
  // A leader asks this several times a second.
  if (lease_ && lease_->overdue()) {
    lease_->renew(db);
    if (++late_renewals_ == kLateRenewalsBeforeWarning) {
      say(fmt::format("warning: the lease needs a second connection to {}: {}", db.name(),
                      lease_->trouble()));
    }
  } else if (lease_ && lease_->trouble().empty()) {
    late_renewals_ = 0;
  }
  const std::int64_t others = db.others_commits();
  return std::exchange(others_commits_, others) != others;
}

bool PgLedger::has_server() {
  return serving_ || std::ranges::any_of(postgres::Lease::servers(db),
                                         [&](LeaderId server) { return alive(server); });
}

bool PgLedger::become_server() {
  self();
  serving_ = true;
  lease_.value().mark_serving();
  lease_->renew(db);
  db.listen();
  return true;
}

}  // namespace holdfast
