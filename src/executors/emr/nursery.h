#pragma once

#include <list>

#include "executors/emr/fleet.h"
#include "executors/emr/pool_rules.h"

namespace holdfast::emr {

using Roster = aws::Listing<aws::Cluster>;

// How long a new cluster may be missing from listings.
inline constexpr Duration kListingLag = 150s;

// Starts a pool's clusters. A request whose reply is lost is never sent again: it counts as a
// cluster until that shows in a listing, or would have.
class Nursery {
 public:
  struct Birth {
    std::string id;
    Term term;
    Instant asked;
  };

  // All that is passed must outlive this.
  Nursery(aws::Emr& emr, const PoolRules& rules, const std::string& key)
      : emr_(emr), rules_(rules), key_(key) {}

  // `roster` gives EMR's clock.
  void start(const Roster& roster);
  // The clusters whose ids have come to be known. `roster` is the latest, or null.
  std::vector<Birth> collect(const Roster* roster);
  // One of ours has come up, or has shut down before that.
  void came_up() { failures_ = 0; }
  void stillborn(const aws::Cluster& cluster);

  // Requests that may yet turn out to be clusters.
  [[nodiscard]] int expected() const { return static_cast<int>(requests_.size()); }
  [[nodiscard]] bool awaits_listing() const;
  // False for a while after a failure.
  [[nodiscard]] bool willing() const { return emr_.now() >= resume_at_; }
  // What that failure means to jobs that have no other cluster; null if there was none.
  [[nodiscard]] const News* setback() const { return willing() ? nullptr : &setback_; }

 private:
  struct Request {
    std::string name;
    Birth birth;
    // Not busy once the reply is known to be lost.
    aws::Call<std::string> call;
  };

  // False if the request is over.
  bool follow(Request& request, const Roster* roster);
  void set_back(News news);

  aws::Emr& emr_;
  const PoolRules& rules_;
  const std::string& key_;
  std::list<Request> requests_;
  int started_ = 0;
  int failures_ = 0;
  int outages_ = 0;
  Instant resume_at_;
  News setback_;
};

}  // namespace holdfast::emr
