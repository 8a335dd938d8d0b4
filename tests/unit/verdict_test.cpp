#include <gmock/gmock.h>

#include "world.h"

namespace holdfast {
namespace {

using testing::HasSubstr;

constexpr const char* kLoad = "actions: {load: {test: {sleep: 10s}, retries: 3}}";
constexpr const char* kLoadOnce = "actions: {load: {test: {sleep: 10s}}}";

Reason reason_of(const Job& job) { return job.failure.value().reason; }

TEST(Verdict, AStoreThatLagsByLessThanTheTimeoutGivesSuccess) {
  World world{kLoad};
  world.cluster.receipt_lag = 29s;
  world.run();
  world.advance(38s);
  EXPECT_EQ(world.job("load").state, JobState::verifying);
  EXPECT_EQ(world.job("load").wait.what, "its receipt");
  world.advance(2s);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Verdict, AStoreThatLagsByMoreIsAPartitionAndIsNotRetried) {
  World world{kLoad};
  world.cluster.receipt_lag = 31s;
  world.run();
  world.advance(39s);
  EXPECT_EQ(world.state(), RunState::running);
  world.advance(10min);
  EXPECT_EQ(world.state(), RunState::failed);
  EXPECT_EQ(reason_of(world.job("load")), Reason::partition);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Verdict, TheTimeoutCanBeSet) {
  World world{kLoad};
  world.limits.job_store_timeout = 2min;
  world.cluster.receipt_lag = 100s;
  world.run();
  world.advance(3min);
  EXPECT_EQ(world.state(), RunState::succeeded);
}

TEST(Verdict, ResumeTakesALateReceiptAndRunsNothing) {
  World world{kLoad};
  world.cluster.receipt_lag = 5min;
  world.run();
  world.advance(10min);
  ASSERT_EQ(world.state(), RunState::failed);
  world.resume();
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
  EXPECT_EQ(world.job("load").attempts, 1);
}

TEST(Verdict, ALostWriteIsAPartitionAndResumeRunsTheJobAgain) {
  World world{kLoadOnce};
  world.cluster.tamper = [](Receipt& receipt) { return receipt.version > 1; };
  world.run();
  world.advance(1min);
  EXPECT_EQ(reason_of(world.job("load")), Reason::partition);
  world.resume();
  world.advance(1min);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.job("load").attempts, 2);
  EXPECT_EQ(world.job("load").version, 2);
}

TEST(Verdict, AnUnreadableStoreIsUnknownForAsLongAsItLasts) {
  World world{kLoad};
  world.run();
  world.store.readable = false;
  world.advance(1h);
  EXPECT_EQ(world.job("load").state, JobState::unknown);
  EXPECT_THAT(world.job("load").wait.what, HasSubstr("the store is down"));
  EXPECT_TRUE(world.locked("load"));
  world.store.readable = true;
  world.advance(2s);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Verdict, OnlyAReadThatSaysAbsentEndsTheWait) {
  World world{kLoad};
  world.cluster.receipt_lag = 5min;
  world.run();
  world.advance(20s);
  world.store.readable = false;
  world.advance(10min);
  world.store.readable = true;
  world.advance(2s);
  EXPECT_EQ(world.state(), RunState::succeeded);
}

TEST(Verdict, ResumeRunsNothingWhileItCannotLookForALateReceipt) {
  World world{kLoad};
  world.cluster.receipt_lag = 2min;
  world.run();
  world.advance(3min);
  world.store.readable = false;
  world.resume();
  world.advance(5min);
  EXPECT_EQ(world.job("load").state, JobState::unknown);
  world.store.readable = true;
  world.advance(2s);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Verdict, AWaitForOneJobHoldsUpNoOther) {
  World world{R"(
actions:
  slow: {test: {sleep: 1s}}
  first: {test: {sleep: 1s}}
  second: {test: {sleep: 1s}, needs: first})"};
  world.limits.slots = 1;
  world.cluster.receipt_lag = 25s;
  world.run();
  world.advance(1500ms);
  world.cluster.receipt_lag = 0s;
  world.advance(3s);
  EXPECT_EQ(world.job("slow").state, JobState::verifying);
  EXPECT_EQ(world.job("second").state, JobState::succeeded);
}

TEST(Verdict, AReceiptForAnotherVersionNeverCounts) {
  World world{kLoad};
  world.cluster.tamper = [](Receipt& receipt) { return --receipt.version == 0; };
  world.run();
  world.advance(1min);
  EXPECT_EQ(reason_of(world.job("load")), Reason::partition);
  EXPECT_THAT(world.job("load").failure.value().message, HasSubstr("another version"));
}

TEST(Verdict, AReceiptFromATwinNeverCounts) {
  World world{kLoad};
  world.cluster.tamper = [](Receipt& receipt) { return !receipt.owner.assign("a twin").empty(); };
  world.run();
  world.advance(1min);
  EXPECT_EQ(reason_of(world.job("load")), Reason::partition);
  EXPECT_THAT(world.job("load").failure.value().message, HasSubstr("another worker"));
}

TEST(Verdict, ATwinsExitSaysNothing) {
  World world{"actions: {load: {test: {sleep: 5m}, retries: 1}}"};
  world.run();
  world.cluster.run_twin();
  world.advance(4min);
  EXPECT_EQ(world.job("load").state, JobState::running);
  world.advance(2min);
  EXPECT_EQ(world.state(), RunState::succeeded);
  EXPECT_EQ(world.starts("load"), 1);
}

TEST(Verdict, TheReceiptOutweighsTheExecutor) {
  World failing{"actions: {load: {test: {exception: no}}}"};
  failing.run();
  EXPECT_EQ(reason_of(failing.job("load")), Reason::exit);

  World good{kLoad};
  good.cluster.diagnosis = {Reason::lost, "node failure"};
  good.run();
  good.advance(11s);
  EXPECT_EQ(good.state(), RunState::succeeded);
}

TEST(Verdict, AKilledWorkerKeepsTheExecutorsReason) {
  World world{kLoadOnce};
  world.cluster.tamper = [](Receipt&) { return false; };
  world.cluster.diagnosis = {Reason::out_of_memory, "8G was not enough"};
  world.run();
  world.advance(41s);
  EXPECT_EQ(reason_of(world.job("load")), Reason::out_of_memory);
  EXPECT_THAT(world.job("load").warnings, testing::ElementsAre(HasSubstr("no receipt")));
}

TEST(Verdict, OutputsMustComeIntoViewInTime) {
  for (const auto& [lag, state] : {std::pair{29s, RunState::succeeded}, {31s, RunState::failed}}) {
    World world{"actions: {load: {test: {sleep: 10s}, outputs: [a.csv]}}"};
    world.cluster.output_lag = lag;
    world.run();
    world.advance(20s);
    EXPECT_EQ(world.job("load").state, JobState::verifying);
    world.advance(1min);
    EXPECT_EQ(world.state(), state);
  }
}

TEST(Verdict, AnOutputOfAnotherSizeIsMissing) {
  World world{"actions: {load: {test: {sleep: 1s}, outputs: [a.csv]}}"};
  world.cluster.tamper = [](Receipt& receipt) { return --receipt.outputs.at(0).size > 0; };
  world.run();
  world.advance(1min);
  EXPECT_EQ(reason_of(world.job("load")), Reason::missing_output);
}

TEST(Retries, TheDelayDoubles) {
  World world{"actions: {load: {test: {exception: no}, retries: 3}}"};
  world.run();
  int attempts = 1;
  for (const Duration delay : {10s, 20s, 40s}) {
    world.advance(delay - 1ms);
    EXPECT_EQ(world.starts("load"), attempts);
    world.advance(1ms);
    EXPECT_EQ(world.starts("load"), ++attempts);
  }
  EXPECT_EQ(world.state(), RunState::failed);
}

TEST(Retries, ARejectionIsFinal) {
  World world{kLoad};
  world.cluster.rejection = "no such partition";
  world.run();
  EXPECT_EQ(reason_of(world.job("load")), Reason::rejected);
  EXPECT_EQ(world.cluster.submissions, 1);
}

TEST(Retries, ALaunchThatNeverStartsIsFreeButThreeAreARejection) {
  World twice{kLoadOnce};
  twice.cluster.drops = 2;
  twice.run();
  twice.advance(1min);
  EXPECT_EQ(twice.state(), RunState::succeeded);
  EXPECT_EQ(twice.job("load").attempts, 1);
  EXPECT_EQ(twice.job("load").version, 3);

  World thrice{kLoad};
  thrice.cluster.drops = 3;
  thrice.run();
  thrice.advance(1min);
  EXPECT_EQ(reason_of(thrice.job("load")), Reason::rejected);
  EXPECT_EQ(thrice.starts("load"), 0);
}

}  // namespace
}  // namespace holdfast
