#pragma once

#include <algorithm>

#include "base/time.h"

namespace holdfast::aws {

// Our copy of one of AWS's token buckets, so that we wait here rather than be throttled there.
class Budget {
 public:
  // It holds `size` calls, and gains one each `period`.
  Budget(int size, Duration period) : burst_((size - 1) * period), period_(period) {}

  [[nodiscard]] Instant earliest(Instant now) const { return std::max(now, full_at_ - burst_); }
  void spend(Instant when) { full_at_ = std::max(full_at_, when) + period_; }
  // Others in the account have emptied the real one.
  void drain(Instant now) { full_at_ = std::max(full_at_, now + burst_ + period_); }

 private:
  Duration burst_;
  Duration period_;
  Instant full_at_;
};

}  // namespace holdfast::aws
