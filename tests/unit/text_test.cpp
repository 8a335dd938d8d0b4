#include <gtest/gtest.h>

#include "base/time.h"
#include "pipeline/items.h"
#include "pipeline/substitute.h"

namespace holdfast {
namespace {

TEST(Durations, TakeUnitsOrSeconds) {
  EXPECT_EQ(parse_duration("90s"), 90s);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1h 30m"), 90min);
  EXPECT_EQ(parse_duration("2d"), 48h);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("010"), 10s);
  EXPECT_EQ(parse_duration("0.5"), 500ms);
}

TEST(Durations, RefuseWhatIsAmbiguous) {
  for (const char* text : {"", "s", "-1", "1h30", "1M", "12:00", "1e3", "1.2.3", "99999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Substitution, HappensOnce) {
  const Params params{{"a", "${b}"}, {"b", "no"}};
  EXPECT_EQ(substitute("<${a}|${item}>", params, "${a}"), "<${b}|${a}>");
}

TEST(Substitution, LeavesOtherDollarsAlone) {
  EXPECT_EQ(substitute("$a $$ $${a} ${a}$", {{"a", "1"}}), "$a $$ ${a} 1$");
}

TEST(Items, ARangeKeepsItsPadding) {
  const Items items = Items::declared({ItemSource::range, {"008", "11"}}, {});
  ASSERT_EQ(items.size(), 4);
  EXPECT_EQ(items.at(0), "008");
  EXPECT_EQ(items.find("011"), 3);
  EXPECT_EQ(items.find("11"), std::nullopt);
  EXPECT_EQ(items.find("007"), std::nullopt);
}

TEST(Items, ARepeatedLineKeepsItsFirstPlace) {
  const Items items = Items::from_lines("b\na\nb\nc\na\n", "list");
  EXPECT_EQ(items.repeats(), 2);
  ASSERT_EQ(items.size(), 3);
  EXPECT_EQ(items.at(0) + items.at(1) + items.at(2), "bac");
  EXPECT_EQ(items.find("c"), 2);
}

}  // namespace
}  // namespace holdfast
