#include <gmock/gmock.h>

#include "world.h"

namespace holdfast {
namespace {

using testing::ElementsAre;

constexpr const char* kLoad = "actions: {load: {test: {sleep: 60s}}}";

TEST(Recovery, AdoptsAJobThatOutlivedItsLeader) {
  World world{kLoad};
  world.run();
  world.kill_leader();
  EXPECT_EQ(world.state(), RunState::interrupted);
  world.resume();
  world.advance(60s);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Recovery, TakesTheReceiptOfAJobThatEndedMeanwhile) {
  World world{kLoad};
  world.run();
  world.kill_leader();
  world.advance(24h);
  world.resume();
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.cluster.submissions, 1);
}

TEST(Recovery, AJobStillQueuedKeepsItsPlace) {
  World world{kLoad};
  world.cluster.workers = 0;
  world.run();
  world.resume();
  world.cluster.workers = 1;
  world.advance(2min);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.job("load").version, 1);
}

TEST(Recovery, ADeadLeadersLocksLastAsLongAsItsJobs) {
  World world{kLoad};
  world.run();
  world.advance(30s);
  world.run();
  EXPECT_TRUE(world.refused());
  world.kill_leader();
  world.advance(31s);
  world.run();
  EXPECT_EQ(world.state(2), RunState::running);
  EXPECT_EQ(world.state(1), RunState::interrupted);
  EXPECT_EQ(world.job("load", 1).state, JobState::succeeded);
}

TEST(Recovery, LocksStayHeldWhileTheExecutorCannotTell) {
  World world{"actions: {load: {test: {sleep: 60s}, retries: 2}}"};
  world.cluster.receipt_lag = 2h;
  world.run();
  world.cluster.reachable = false;
  world.advance(1h);
  EXPECT_EQ(world.job("load").state, JobState::unknown);
  world.run();
  EXPECT_TRUE(world.refused());
  world.resume();
  world.advance(2h);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Recovery, ANewServeSpendsAttemptsAsTheOldOneWould) {
  World world{"actions: {load: {test: {exception: no}, retries: 1, retry_delay: 1h}}"};
  world.submit({"load"});
  world.serve();
  world.advance(30min);
  world.serve();
  world.advance(29min);
  EXPECT_EQ(world.starts("load"), 1);
  world.advance(2min);
  EXPECT_EQ(world.starts("load"), 2);
  EXPECT_EQ(world.state(), RunState::failed);
}

TEST(Failure, JobsThatHaveNotStartedAreTakenBackAtNoCost) {
  World world{R"(
actions:
  long: {test: {sleep: 60s}}
  bad: {test: {sleep: 1s}}
  later: {test: {sleep: 1s}})"};
  world.cluster.workers = 2;
  world.cluster.tamper = [&](Receipt& receipt) {
    world.cluster.workers = 0;
    if (receipt.ended - receipt.started < 2s) receipt.exit_code = 3;
    return true;
  };
  world.run();
  world.advance(2s);
  world.cluster.workers = 2;
  EXPECT_EQ(world.state(), RunState::running);
  world.advance(1min);
  EXPECT_EQ(world.state(), RunState::failed);
  EXPECT_THAT(world.cluster.started, ElementsAre("long", "bad"));
  EXPECT_EQ(world.job("long").state, JobState::succeeded);
  EXPECT_EQ(world.job("later").attempts, 0);
}

TEST(Cancel, OutlivesItsLeaderAndKeepsTheLocksUntilConfirmed) {
  World world{"actions: {load: {test: {sleep: 1h}, for_each: {range: [1, 200]}}}"};
  world.submit({"load"});
  world.serve();
  world.cluster.reachable = false;
  world.cancel();
  world.advance(1min);
  world.serve();
  world.advance(1min);
  EXPECT_EQ(world.state(), RunState::cancelling);
  EXPECT_TRUE(world.locked("load"));
  world.cluster.reachable = true;
  world.advance(2s);
  EXPECT_EQ(world.state(), RunState::cancelled);
  EXPECT_FALSE(world.locked("load"));
  EXPECT_EQ(world.job("load[200]").state, JobState::cancelled);
}

TEST(Cancel, AssumeDeadReleasesWhatCannotBeConfirmed) {
  World world{"actions: {load: {test: {sleep: 1h}}}"};
  world.run();
  world.cluster.reachable = false;
  world.cancel();
  world.advance(5min);
  EXPECT_TRUE(world.locked("load"));
  world.cancel(1, true);
  world.advance(1s);
  EXPECT_EQ(world.state(), RunState::cancelled);
  EXPECT_FALSE(world.locked("load"));
}

}  // namespace
}  // namespace holdfast
