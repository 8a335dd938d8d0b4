#include <gmock/gmock.h>

#include <algorithm>

#include "world.h"

namespace holdfast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string numbered_jobs(int count) {
  return fmt::format("actions: {{load: {{test: {{sleep: 10s}}, for_each: {{range: [1, {}]}}}}}}",
                     count);
}

void expect_each_once_in_order(World& world, int count) {
  ASSERT_EQ(world.state(), RunState::succeeded);
  Strings expected;
  for (int i = 1; i <= count; ++i) expected.push_back(fmt::format("load[{}]", i));
  EXPECT_EQ(world.cluster.started, expected);
  EXPECT_TRUE(std::ranges::all_of(
      world.jobs(), [](const Job& job) { return job.attempts == 1 && job.version == 1; }));
}

TEST(Deferral, FiveThousandJobsGetThroughAnExecutorThatHolds256) {
  World world{numbered_jobs(5000)};
  world.cluster.capacity = 256;
  world.cluster.workers = 64;
  world.run();
  // No worker may stand idle: 5,000 jobs of 10 s on 64 workers take 79 rounds.
  world.advance(79 * 10s);
  expect_each_once_in_order(world, 5000);
  EXPECT_EQ(world.cluster.most_held, 256);
}

TEST(Deferral, FiveThousandQueuedRunsDoToo) {
  World world{R"(
params: {n: }
actions: {load: {test: {sleep: 10s}, for_each: ["${n}"], locks: ["load-${n}"]}})"};
  world.cluster.capacity = 256;
  Strings expected;
  for (int n = 1; n <= 5000; ++n) {
    world.submit({"load"}, 0, {{"n", std::to_string(n)}});
    expected.push_back(fmt::format("load[{}]", n));
  }
  world.serve();
  world.advance(20 * 10s);
  EXPECT_EQ(world.cluster.started, expected);
  for (RunId run = 1; run <= 5000; ++run) {
    ASSERT_EQ(world.state(run), RunState::succeeded);
    ASSERT_EQ(world.jobs(run).at(0).attempts, 1);
  }
}

TEST(Deferral, AFullExecutorIsLeftAloneAndProbedOnceForAll) {
  World world{numbered_jobs(1000)};
  world.cluster.capacity = 0;
  world.run();
  const Time refused_at = world.machine.time();
  world.advance(59s);
  EXPECT_EQ(world.cluster.submissions, 1);
  for (const char* label : {"load[1]", "load[1000]"}) {
    const Job job = world.job(label);
    EXPECT_EQ(job.state, JobState::deferred);
    EXPECT_EQ(job.attempts, 0);
    EXPECT_THAT(job.wait.what, HasSubstr("too many steps"));
    EXPECT_EQ(job.wait.until, refused_at + 60s);
  }
  world.advance(10min);
  EXPECT_EQ(world.cluster.submissions, 11);
  EXPECT_EQ(world.job("load[1]").deferrals, 11);
  EXPECT_EQ(world.job("load[2]").deferrals, 1);

  world.cluster.capacity = 1000;
  world.advance(12s);
  expect_each_once_in_order(world, 1000);
}

TEST(Deferral, TheDelayCanBeSet) {
  World world{numbered_jobs(1)};
  world.limits.requeue_delay = 5s;
  world.cluster.capacity = 0;
  world.run();
  world.advance(21s);
  EXPECT_EQ(world.cluster.submissions, 5);
}

TEST(Deferral, ThrottlingHasItsOwnShortGrowingBackOff) {
  World world{numbered_jobs(20)};
  world.cluster.throttles = 4;
  world.run();
  // Each pause lies between half and all of 0.5, 1, 2 and 4 s.
  world.advance(3749ms);
  EXPECT_TRUE(world.cluster.started.empty());
  EXPECT_THAT(world.job("load[1]").wait.what, HasSubstr("throttling"));
  world.advance(3751ms + 10s);
  expect_each_once_in_order(world, 20);
}

TEST(Deferral, SurvivesItsLeaderAtNoCost) {
  World world{numbered_jobs(3)};
  world.cluster.capacity = 0;
  world.run();
  world.advance(1s);
  world.cluster.capacity = 1;
  world.resume();
  world.advance(1min);
  EXPECT_THAT(world.cluster.started, ElementsAre("load[1]", "load[2]", "load[3]"));
  EXPECT_EQ(world.job("load[3]").attempts, 1);
}

TEST(Deferral, ADeferredJobCanBeCancelled) {
  World world{numbered_jobs(3)};
  world.cluster.capacity = 0;
  world.run();
  world.cancel();
  world.advance(1s);
  EXPECT_EQ(world.state(), RunState::cancelled);
  EXPECT_TRUE(world.store.list(Part::body).empty());
}

constexpr const char* kSharedLocks = R"(
defaults: {test: {sleep: 10s}}
actions:
  a: {locks: [x]}
  b: {locks: [y]}
  both: {locks: [x, y]}
  urgent: {locks: [x]})";

TEST(Queue, RunsThatShareALockGoByPriorityThenBySubmission) {
  World world{kSharedLocks};
  world.submit({"a"});
  world.serve();
  world.submit({"both"}, -1);
  world.submit({"a"});
  world.submit({"urgent"}, 5);
  world.advance(1s);
  EXPECT_EQ(world.job("a", 3).state, JobState::deferred);
  EXPECT_THAT(world.job("a", 3).wait.what, HasSubstr("x is locked by run 1"));
  world.advance(1min);
  EXPECT_THAT(world.cluster.started, ElementsAre("a", "urgent", "a", "both"));
}

TEST(Queue, ARunThatNeedsTwoLocksIsNotStarved) {
  World world{kSharedLocks};
  world.serve();
  world.submit({"a"});
  world.advance(5s);
  world.submit({"b"});
  const RunId both = world.submit({"both"});
  // Without a line, x and y would never be free at the same time.
  for (int i = 0; i < 10; ++i) {
    world.submit({"a"});
    world.submit({"b"});
    world.advance(2s);
  }
  EXPECT_EQ(world.state(both), RunState::succeeded);
  EXPECT_EQ(world.cluster.started.at(2), "both");
}

TEST(Queue, ARunWithOtherLocksPassesThoseThatWait) {
  World world{kSharedLocks};
  for (int i = 0; i < 3; ++i) world.submit({"a"});
  const RunId other = world.submit({"b"});
  world.serve();
  EXPECT_EQ(world.state(other), RunState::running);
}

TEST(Queue, CancellingTheFirstInLineLetsTheNextGo) {
  World world{kSharedLocks};
  world.submit({"a"});
  const RunId both = world.submit({"both"});
  const RunId behind = world.submit({"b"});
  world.serve();
  EXPECT_EQ(world.state(behind), RunState::queued);
  world.cancel(both);
  world.advance(0s);
  EXPECT_EQ(world.state(behind), RunState::running);
}

TEST(Queue, AHigherPriorityTakesTheNextSlotFromALongRun) {
  World world{R"(
defaults: {test: {sleep: 10s}}
actions: {long: {for_each: [1, 2, 3]}, urgent: {}, later: {}})"};
  world.limits.slots = 1;
  world.submit({"long"});
  world.serve();
  world.submit({"later"});
  world.submit({"urgent"}, 1);
  world.advance(1min);
  EXPECT_THAT(world.cluster.started,
              ElementsAre("long[1]", "urgent", "long[2]", "long[3]", "later"));
}

}  // namespace
}  // namespace holdfast
