#pragma once

#include <memory>

#include "executors/emr/lease.h"
#include "executors/emr/tenancy.h"

namespace holdfast::emr {

// A cluster of a pool, with our lease on it.
class Member {
 public:
  enum class Role : std::uint8_t {
    // We started it, and do not know yet that it is within the pool's limit.
    newborn,
    usable,
    // It is to be shut down, if it is idle once we have its lease.
    unwanted,
    ended,
  };

  Member(std::shared_ptr<Tenancy> shared, const std::string& key, Duration poll_interval)
      : cluster(std::move(shared)),
        lease(cluster->facts, key, poll_interval),
        poll_interval_(poll_interval) {}

  const std::shared_ptr<Tenancy> cluster;
  Lease lease;
  Role role = Role::usable;
  // For a newborn: when it was asked for, and when it was first seen up.
  Instant born;
  std::optional<Instant> up_since;

  // Learns how many slots it has and how many are taken, as of `since`. False until then.
  bool survey(Instant since);
  // Whether we may join it: it has a free slot or already runs our steps, and nobody is known to
  // have its lease. Only after survey().
  [[nodiscard]] bool joinable();
  [[nodiscard]] int slots();
  // The most steps that it is worth having there: enough to outlast the taking of a lease.
  [[nodiscard]] int depth();
  // Whether it is time to add steps, if there are any.
  [[nodiscard]] bool due();

  // What EMR has lately refused or failed to tell us about it; null if nothing.
  [[nodiscard]] const aws::Failure* trouble() const;

  // `needed` if steps wait for it now; `more` if steps wait for any cluster.
  void tend(bool needed, bool more);
  void used() { last_used_ = cluster->facts.emr.now(); }
  // Gives the lease back as soon as it can.
  void close() { closed_ = true; }
  // Why it was not shut down after all; empty if it was, or still may be.
  [[nodiscard]] const std::string& spared() const { return spared_; }

 private:
  void shut_down();

  Duration poll_interval_;
  std::optional<Instant> last_used_;
  std::optional<Instant> held_since_;
  bool closed_ = false;
  aws::Call<aws::Nothing> termination_;
  int failed_terminations_ = 0;
  Instant terminate_at_;
  std::string spared_;
};

}  // namespace holdfast::emr
