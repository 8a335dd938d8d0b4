#include <gmock/gmock.h>

#include "fake_machine.h"
#include "job_store_suite.h"
#include "ports/exchange.h"
#include "store/directory_store.h"
#include "temporary_directory.h"

namespace holdfast {
namespace {

struct InDirectory {
  InDirectory() { store.prepare(); }
  void take_away() const { std::filesystem::remove_all(directory.path()); }
  template <typename Ask>
  static auto answer(Ask ask) {
    return ask(Instant{});
  }

  TemporaryDirectory directory;
  DirectoryStore store{directory.path() + "/store"};
};

struct InMemory {
  void take_away() { store.readable = false; }
  template <typename Ask>
  static auto answer(Ask ask) {
    return ask(Instant{});
  }

  Instant now;
  FakeStore store{now};
};

using Stores = testing::Types<InDirectory, InMemory>;
INSTANTIATE_TYPED_TEST_SUITE_P(Near, JobStoreTest, Stores);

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
