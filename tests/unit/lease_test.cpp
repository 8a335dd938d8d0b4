#include "executors/emr/lease.h"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "fake_tags.h"

namespace holdfast::emr {
namespace {

using testing::ElementsAre;

constexpr Duration kTick = 100ms;

// A process of its own, with its own rate budgets.
struct Holder {
  Holder(FakeTags& tags, const std::string& key)
      : emr(tags, ""), facts(emr, "j-1"), lease(facts, key, 5s) {}

  aws::Emr emr;
  ClusterFacts facts;
  Lease lease;
};

class LeaseTest : public testing::Test {
 protected:
  // Gives how much of that time it was held for.
  Duration want(bool wanted, Duration length) {
    Duration held{};
    for (const Instant end = tags.now() + length; tags.now() < end; tags.wait(tags.now() + kTick)) {
      lease.tick(wanted);
      if (lease.held()) held += kTick;
    }
    return held;
  }

  FakeTags tags;
  Holder holder{tags, "us"};
  Lease& lease = holder.lease;
};

TEST_F(LeaseTest, TakesOnePauseAndIsThenExtendedWithNone) {
  EXPECT_EQ(want(true, 10s), 0s);
  want(true, 1s);
  EXPECT_THAT(tags.calls, ElementsAre("DescribeCluster", "AddTags", "DescribeCluster"));
  EXPECT_EQ(want(true, 10min), 10min);
  EXPECT_GE(Lock::parse(tags.lock).value().expiry - tags.time(), lease.until() - tags.now());
  want(false, 1s);
  EXPECT_EQ(tags.lock, "");
}

TEST_F(LeaseTest, ALeaderThatWasPausedPastItsTermNeitherUsesNorRemovesIt) {
  want(true, 11s);
  tags.wait(tags.now() + 1min);
  const std::string theirs = tags.lock = Lock{"them", tags.time() + 1min}.text();
  EXPECT_FALSE(lease.held());
  want(false, 5s);
  EXPECT_EQ(want(true, 50s), 0s);
  EXPECT_EQ(tags.lock, theirs);
}

TEST_F(LeaseTest, ATagWithNoTimeToSpareIsLeftToRunOut) {
  want(true, 11s);
  tags.wait(lease.until() - 5s);
  want(false, 10s);
  EXPECT_NE(tags.lock, "");
}

TEST_F(LeaseTest, ASecondLookThatComesLateCountsForNothing) {
  want(true, 5s);
  tags.latency = [](const std::string&) { return 6s; };
  EXPECT_EQ(want(true, 50s), 0s);
}

TEST_F(LeaseTest, AfterASlowTagItStandsBackUntilAnyRivalsTermIsOver) {
  tags.latency = [](const std::string& operation) { return operation == "AddTags" ? 14s : 50ms; };
  want(true, 1s);
  tags.latency = [](const std::string&) { return 50ms; };
  // A rival that tagged just before ours landed may hold it until 14 + 50 s.
  EXPECT_EQ(want(true, 70s), 0s);
  EXPECT_GT(want(true, 10s), 0s);
}

TEST_F(LeaseTest, AnExtensionWithNoReplyExtendsNothing) {
  want(true, 11s);
  const Instant until = lease.until();
  tags.latency = [](const std::string& operation) { return operation == "AddTags" ? 4s : 50ms; };
  EXPECT_LT(want(true, 90s), until - tags.now() + 90s);
}

TEST(Leases, NoTwoAreEverHeldTogetherWhileCallsTakeLessThanFiveSeconds) {
  int turns = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random{seed};
    FakeTags tags;
    tags.latency = [&](const std::string&) {
      return Duration{random() % (random() % 4 == 0 ? 2'400'000 : 200'000)};
    };
    std::deque<Holder> holders;
    std::vector<bool> wanted(4, true);
    for (std::size_t i = 0; i < wanted.size(); ++i)
      holders.emplace_back(tags, fmt::format("holder{}", i));
    const Holder* last = nullptr;
    for (const Instant end = tags.now() + 20min; tags.now() < end; tags.wait(tags.now() + kTick)) {
      int held = 0;
      for (std::size_t i = 0; i < holders.size(); ++i) {
        if (random() % 300 == 0) wanted[i] = !wanted[i];
        holders[i].lease.tick(wanted[i]);
        if (!holders[i].lease.held()) continue;
        ++held;
        turns += std::exchange(last, &holders[i]) != &holders[i] ? 1 : 0;
      }
      ASSERT_LE(held, 1) << "seed " << seed;
    }
  }
  EXPECT_GT(turns, 200);
}

TEST(LockFormat, IsMrjobs) {
  EXPECT_EQ(Lock::parse("job 1700000000.250000").value().text(), "job 1700000000.250000");
  for (const char* other : {"", "job", "a b 1700000000", "job soon", "job nan"})
    EXPECT_FALSE(Lock::parse(other)) << other;
}

}  // namespace
}  // namespace holdfast::emr
