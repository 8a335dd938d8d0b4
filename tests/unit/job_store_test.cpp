#include <gmock/gmock.h>

#include "fake_machine.h"
#include "ports/exchange.h"
#include "store/directory_store.h"
#include "temporary_directory.h"

namespace holdfast {
namespace {

using Bytes = std::optional<std::string>;

struct InDirectory {
  InDirectory() { store.prepare(); }
  void take_away() const { std::filesystem::remove_all(directory.path()); }

  TemporaryDirectory directory;
  DirectoryStore store{directory.path() + "/store"};
};

struct InMemory {
  void take_away() { store.readable = false; }

  Instant now;
  FakeStore store{now};
};

// Every job store must pass this suite.
template <typename Fixture>
class JobStoreTest : public testing::Test, public Fixture {};
using Stores = testing::Types<InDirectory, InMemory>;
TYPED_TEST_SUITE(JobStoreTest, Stores);

TYPED_TEST(JobStoreTest, GivesBackWhatWasPut) {
  const std::string bytes{"a\0b\xff", 4};
  this->store.put(Part::receipt, "t", bytes);
  EXPECT_EQ(std::get<Bytes>(this->store.get(Part::receipt, "t")), bytes);
  EXPECT_EQ(std::get<Bytes>(this->store.get(Part::body, "t")), std::nullopt);
  EXPECT_THAT(this->store.list(Part::receipt), testing::ElementsAre("t"));
  EXPECT_THAT(this->store.list(Part::body), testing::IsEmpty());
}

TYPED_TEST(JobStoreTest, TheFirstClaimWins) {
  EXPECT_EQ(std::get<std::string>(this->store.claim("t", "first")), "first");
  EXPECT_EQ(std::get<std::string>(this->store.claim("t", kFence)), "first");
  EXPECT_EQ(std::get<std::string>(this->store.claim("u", kFence)), kFence);
  EXPECT_EQ(std::get<std::string>(this->store.claim("u", "first")), kFence);
  EXPECT_EQ(std::get<Bytes>(this->store.get(Part::claim, "t")), "first");
}

TYPED_TEST(JobStoreTest, RemovingTwiceIsFine) {
  this->store.put(Part::body, "t", "x");
  EXPECT_TRUE(this->store.remove(Part::body, "t"));
  EXPECT_TRUE(this->store.remove(Part::body, "t"));
  EXPECT_EQ(std::get<Bytes>(this->store.get(Part::body, "t")), std::nullopt);
}

TYPED_TEST(JobStoreTest, AStoreThatIsAwayNeverSaysAbsent) {
  this->take_away();
  EXPECT_TRUE(std::holds_alternative<Doubt>(this->store.get(Part::receipt, "t")));
  EXPECT_TRUE(std::holds_alternative<Doubt>(this->store.claim("t", kFence)));
}

TEST(ReceiptFormat, NoCutAndNoZeroedStretchIsReadAsAReceipt) {
  const Receipt receipt{.token = "t",
                        .version = 1,
                        .owner = "w",
                        .exit_code = 0,
                        .outputs = {{"a b=c\nd", OutputState::Kind::file, 12}}};
  const std::string whole = receipt.encode();
  EXPECT_EQ(Receipt::decode(whole).value().outputs.at(0).path, "a b=c\nd");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(Receipt::decode(whole.substr(0, size))) << size;
    EXPECT_FALSE(Receipt::decode(std::string{whole}.replace(size, 8, 8, '\0'))) << size;
  }
}

}  // namespace
}  // namespace holdfast
