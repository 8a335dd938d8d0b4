#include "executors/slurm/quota.h"

#include <gtest/gtest.h>

namespace holdfast::slurm {
namespace {

// Submits for as long as the quota says that there is room, and gives how many tries that took.
int fill(Quota& quota, int limit, int& queued, Instant now) {
  int tries = 0;
  for (int total = 0; (total = quota.target(now)) > queued; ++tries) {
    if (total > limit) {
      quota.refused(queued, total, now);
    } else {
      quota.accepted(queued = total);
    }
  }
  return tries;
}

TEST(Quota, FindsAnyLimitInAFewTries) {
  for (int limit = 1; limit <= 1100; ++limit) {
    Quota quota{1000};
    int queued = 0;
    EXPECT_LE(fill(quota, limit, queued, {}), 11) << limit;
    EXPECT_EQ(queued, std::min(limit, 1000));
  }
}

TEST(Quota, NoticesALimitThatHasRisen) {
  Quota quota{1000};
  int queued = 0;
  fill(quota, 10, queued, {});
  for (Instant now{}; now < Instant{10min}; now += 1min) fill(quota, 700, queued, now);
  EXPECT_EQ(queued, 700);
}

}  // namespace
}  // namespace holdfast::slurm
