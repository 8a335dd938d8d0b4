#pragma once

#include <gmock/gmock.h>

#include "ports/job_store.h"

namespace holdfast {

// Every job store must pass this suite. A fixture has a `store`; `take_away()`, which puts that out
// of reach; and `answer(ask)`, which calls `ask(since)` until its answer is no longer pending.
template <typename Fixture>
class JobStoreTest : public testing::Test, public Fixture {
 protected:
  using Bytes = std::optional<std::string>;

  Answer<Bytes> get(Part part, const std::string& name) {
    return this->answer([&](Instant since) { return this->store.get(part, name, since); });
  }
  Answer<std::string> claim(const Token& token, std::string_view owner) {
    return this->answer([&](Instant since) { return this->store.claim(token, owner, since); });
  }
  void put(Part part, const std::string& name, std::string_view bytes) {
    this->store.put(part, name, bytes);
    this->store.flush();
  }
};
TYPED_TEST_SUITE_P(JobStoreTest);

TYPED_TEST_P(JobStoreTest, GivesBackWhatWasPut) {
  const std::string bytes{"a\0b\xff", 4};
  EXPECT_EQ(certain(this->get(Part::receipt, "t")), std::nullopt);
  this->put(Part::receipt, "t", bytes);
  EXPECT_EQ(this->store.progress().stored, this->store.progress().puts);
  EXPECT_EQ(certain(this->get(Part::receipt, "t")), bytes);
  EXPECT_EQ(certain(this->get(Part::body, "t")), std::nullopt);
  EXPECT_THAT(this->store.list(Part::receipt), testing::ElementsAre("t"));
  EXPECT_THAT(this->store.list(Part::body), testing::IsEmpty());
}

TYPED_TEST_P(JobStoreTest, TheFirstClaimWins) {
  EXPECT_EQ(certain(this->claim("t", "first")), "first");
  EXPECT_EQ(certain(this->claim("t", kFence)), "first");
  EXPECT_EQ(certain(this->claim("u", kFence)), kFence);
  EXPECT_EQ(certain(this->claim("u", "first")), kFence);
  EXPECT_EQ(certain(this->get(Part::claim, "t")), "first");
}

TYPED_TEST_P(JobStoreTest, RemovingTwiceIsFine) {
  this->store.put(Part::body, "t", "x");
  EXPECT_TRUE(this->store.remove(Part::body, "t"));
  EXPECT_TRUE(this->store.remove(Part::body, "t"));
  this->store.flush();
  EXPECT_EQ(certain(this->get(Part::body, "t")), std::nullopt);
}

TYPED_TEST_P(JobStoreTest, ReadsALogInPieces) {
  EXPECT_EQ(this->store.read_log("t", 0, 4), "");
  this->put(Part::log, "t", "0123456789");
  EXPECT_EQ(this->store.read_log("t", 0, 4), "0123");
  EXPECT_EQ(this->store.read_log("t", 8, 4), "89");
  EXPECT_EQ(this->store.read_log("t", 10, 4), "");
  EXPECT_EQ(this->store.read_log("t", std::nullopt, 3), "789");
}

TYPED_TEST_P(JobStoreTest, ListsMoreThanAPage) {
  constexpr std::size_t kCount = 1005;
  for (std::size_t i = 0; i < kCount; ++i) this->store.put(Part::body, fmt::format("a-{}", i), "x");
  this->store.flush();
  EXPECT_EQ(this->store.list(Part::body).size(), kCount);
}

TYPED_TEST_P(JobStoreTest, AStoreThatIsAwayNeverSaysAbsent) {
  this->take_away();
  EXPECT_TRUE(std::holds_alternative<Doubt>(this->get(Part::receipt, "t")));
  EXPECT_TRUE(std::holds_alternative<Doubt>(this->claim("t", kFence)));
}

REGISTER_TYPED_TEST_SUITE_P(JobStoreTest, GivesBackWhatWasPut, TheFirstClaimWins,
                            RemovingTwiceIsFine, ReadsALogInPieces, ListsMoreThanAPage,
                            AStoreThatIsAwayNeverSaysAbsent);

}  // namespace holdfast
