#include "ledger/postgres/lease.h"

#include "base/events.h"

namespace holdfast::postgres {
namespace {

constexpr Duration kRenewInterval = 2s;
constexpr Duration kRetryInterval = 500ms;

constexpr const char* kRenew = R"sql(
    INSERT INTO leaders (id, home, serving, renewed) VALUES (?1, ?2, ?3, clock_timestamp())
    ON CONFLICT (id) DO UPDATE SET serving = ?3, renewed = clock_timestamp())sql";

}  // namespace

Lease::Lease(Address address, LeaderId id, std::int64_t home)
    : address_(std::move(address)), id_(id), home_(home) {
  // The thread starts with them blocked, so that they stay the main one's to take.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  thread_ = std::thread{[this] { keep(); }};
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Lease::~Lease() {
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Lease::renew(Database& database) {
  database.query(kRenew, id_, home_, serving_.load());
  renewed_ = steady_now();
}

bool Lease::overdue() const { return steady_now() > renewed_.load() + (2 * kRenewInterval); }

std::string Lease::trouble() {
  const std::lock_guard lock{mutex_};
  return trouble_;
}

bool Lease::pause(Duration length) {
  std::unique_lock lock{mutex_};
  return !wake_.wait_for(lock, length, [&] { return stopping_.load(); });
}

void Lease::keep() {
  std::optional<Link> link;
  for (Duration interval = kRenewInterval; pause(interval);) {
    try {
      if (!link) link.emplace(address_, id_, [this] { return stopping_.load(); });
      link->send(kRenew, std::array<Value, 3>{id_, home_, serving_.load()});
      link->settle();
      renewed_ = steady_now();
      const std::lock_guard lock{mutex_};
      trouble_.clear();
      interval = kRenewInterval;
    } catch (const Trouble& trouble) {
      const std::lock_guard lock{mutex_};
      trouble_ = trouble.what();
      link.reset();
      interval = kRetryInterval;
    }
  }
}

std::optional<std::int64_t> Lease::home_of(Database& database, LeaderId leader) {
  return database.value<std::int64_t>(
      "SELECT home FROM leaders WHERE id = ? AND renewed > clock_timestamp() - interval '10 s'",
      leader);
}

std::vector<LeaderId> Lease::servers(Database& database) {
  return database.query("SELECT id FROM leaders WHERE serving = 1").all<LeaderId>();
}

}  // namespace holdfast::postgres
