#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "ledger/postgres/link.h"

namespace holdfast::postgres {

// A leader is alive while its row in `leaders` was renewed within the last 10 s, by the database's
// clock. A thread with a connection of its own renews it, so that a leader which is only busy is
// never taken for dead.
class Lease {
 public:
  Lease(Address address, LeaderId id, std::int64_t home);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Renews it at once, in the open transaction if there is one.
  void renew(Database& database);
  // Whether the thread is failing to, so that this is needed.
  [[nodiscard]] bool overdue() const;
  // Why it is; empty if it has not failed.
  std::string trouble();
  void mark_serving() { serving_ = true; }

  // The home of a leader whose lease has not run out.
  static std::optional<std::int64_t> home_of(Database& database, LeaderId leader);
  static std::vector<LeaderId> servers(Database& database);

 private:
  void keep();
  // False once it is to stop.
  bool pause(Duration length);

  Address address_;
  LeaderId id_;
  std::int64_t home_;
  std::atomic<bool> serving_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<Instant> renewed_{steady_now()};
  std::string trouble_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace holdfast::postgres
