#pragma once

#include <algorithm>

#include "base/time.h"

namespace holdfast::slurm {

// How many of our jobs Slurm will have in its queue. It never says, and it refuses an array whole,
// so this is found by bisection.
class Quota {
 public:
  explicit Quota(int most) : most_(std::min(most, kMostEver)), too_many_(most_ + 1), next_(most_) {}

  // The total to aim for.
  int target(Instant now) {
    // Our other jobs may have ended.
    if (too_many_ <= most_ && now >= refused_at_ + kRetryAfter) {
      too_many_ = too_many_ > most_ / 2 ? most_ + 1 : 2 * too_many_;
      refused_at_ = now;
      bisect();
    }
    return next_;
  }
  // Whether there may be room beyond what has been shown.
  [[nodiscard]] bool searching() const { return next_ > enough_; }

  void accepted(int total) {
    enough_ = std::max(enough_, total);
    if (too_many_ <= most_) bisect();
  }
  void refused(int queued, int total, Instant now) {
    enough_ = std::min(enough_, queued);
    too_many_ = total;
    refused_at_ = now;
    bisect();
  }

 private:
  static constexpr int kMostEver = 1'000'000;
  static constexpr Duration kRetryAfter = 1min;

  // One job is always worth a try.
  void bisect() { next_ = std::max({1, enough_, enough_ + ((too_many_ - enough_) / 2)}); }

  int most_;
  int enough_ = 0;
  int too_many_;
  int next_;
  Instant refused_at_;
};

}  // namespace holdfast::slurm
