#include "intake/timetable.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>
#include <random>

#include "any_ledger.h"
#include "pipeline/read_file.h"

namespace holdfast {
namespace {

using namespace std::chrono;
using testing::ElementsAre;

constexpr Time kNewYear = sys_days{2027y / January / 1};

std::string minute_of(Time time) { return format_utc(time).substr(0, 16); }

// "INSTANT FIRST LAST" for the firings after noon on a day, in UTC.
Strings firings(const Timing& timing, year_month_day from, int count) {
  const Cron cron{timing};
  Strings all;
  for (Firing firing{sys_days{from} + 12h}; count-- > 0;) {
    firing = cron.next(firing.instant);
    const Period period = cron.period_of(firing);
    all.push_back(fmt::format("{} {} {}", minute_of(firing.instant).substr(5),
                              format_day(period.first).substr(5),
                              format_day(period.last).substr(5)));
  }
  return all;
}

TEST(Cron, ATimeThatIsJumpedOverFiresAtTheJump) {
  EXPECT_THAT(firings({"30 2 * * *", "America/New_York"}, 2027y / March / 13, 2),
              ElementsAre("03-14T07:00 03-13 03-13", "03-15T06:30 03-14 03-14"));
}

TEST(Cron, ATimeThatComesTwiceFiresTheFirstTime) {
  EXPECT_THAT(firings({"30 1 * * *", "America/New_York"}, 2027y / November / 6, 2),
              ElementsAre("11-07T05:30 11-06 11-06", "11-08T06:30 11-07 11-07"));
}

TEST(Cron, ThePeriodIsTheOneJustEnded) {
  EXPECT_THAT(firings({"0 6 * * MON", "UTC"}, 2027y / January / 5, 1),
              ElementsAre("01-11T06:00 01-04 01-10"));
  EXPECT_THAT(firings({"@monthly", "UTC"}, 2027y / February / 5, 1),
              ElementsAre("03-01T00:00 02-01 02-28"));
  EXPECT_THAT(firings({"0 */12 * * *", "UTC"}, 2027y / May / 5, 2),
              ElementsAre("05-06T00:00 05-05 05-05", "05-06T12:00 05-06 05-06"));
}

TEST(Cron, ADayNeedMatchOnlyOneOfItsFields) {
  EXPECT_THAT(
      firings({"0 0 13 * sat-sun", "UTC"}, 2027y / January / 9, 3),
      ElementsAre("01-10T00:00 01-09 01-09", "01-13T00:00 01-10 01-12", "01-16T00:00 01-13 01-15"));
}

struct Line {
  std::string name;
  std::string text;
  bool every_hour;
  bool (*matches)(const std::tm&);
};

const std::array<Line, 5> kLines{{
    {"half_past_two", "30 2 * * *", false,
     [](auto& t) { return t.tm_hour == 2 && t.tm_min == 30; }},
    {"half_past_one", "30 1 * * *", false,
     [](auto& t) { return t.tm_hour == 1 && t.tm_min == 30; }},
    {"two_and_three", "0 2,3 * * sun", false,
     [](auto& t) { return t.tm_wday == 0 && t.tm_min == 0 && (t.tm_hour == 2 || t.tm_hour == 3); }},
    {"monthly", "0 0 1 * *", false,
     [](auto& t) { return t.tm_mday == 1 && t.tm_hour == 0 && t.tm_min == 0; }},
    {"half_hourly", "10,40 * * * *", true, [](auto& t) { return t.tm_min % 30 == 10; }},
}};

// The keys that the documented rule gives, from watching the C library's clock minute by minute.
std::multiset<std::string> expected_keys(const char* zone, Time end) {
  setenv("TZ", zone, 1);
  tzset();
  const auto shown_at = [](Time time) {
    const std::time_t seconds = system_clock::to_time_t(time);
    std::tm local{};
    return seconds + localtime_r(&seconds, &local)->tm_gmtoff;
  };
  std::multiset<std::string> keys;
  std::time_t furthest = shown_at(kNewYear);
  for (Time time = kNewYear + 1min; time <= end; time += 1min) {
    const std::time_t shown = shown_at(time);
    for (const Line& line : kLines) {
      bool fires = false;
      for (std::time_t at = line.every_hour ? shown : furthest + 60; at <= shown; at += 60) {
        std::tm fields{};
        fires = fires || line.matches(*gmtime_r(&at, &fields));
      }
      if (fires) keys.insert(fmt::format("{}@{}Z", line.name, minute_of(time)));
    }
    furthest = std::max(furthest, shown);
  }
  unsetenv("TZ");
  tzset();
  return keys;
}

class AYear : public testing::TestWithParam<const char*> {};

TEST_P(AYear, FiresEachInstantOnceAcrossRestartsAndClockChanges) {
  std::string text = "actions: {a: {run: x}}\npipelines:\n";
  for (const Line& line : kLines) {
    text += fmt::format("  {}: {{actions: a, schedule: '{}', timezone: {}, catch_up: all}}\n",
                        line.name, line.text, GetParam());
  }
  const PipelineFile file = parse_pipeline_file(text, "/project/holdfast.yaml");
  const AnyLedger place;
  Observer observer;
  std::mt19937 random{7};
  const Time end = kNewYear + days{365};

  Time now = kNewYear;
  int restarts = 0;
  for (bool done = false; !done; ++restarts) {
    const auto connection = place.open();
    Ledger& ledger = *connection;
    Timetable timetable{file, file.path};
    for (auto looks = 1 + (random() % 20); looks > 0 || now == end; --looks) {
      while (timetable.due(now)) timetable.fire(ledger, observer, {.created = now}, now);
      done = now == end;
      if (done) break;
      now = std::min(end, random() % 4 == 0 ? now + seconds{random() % 40'000} : timetable.next());
      if (random() % 50 == 0) now = std::max(kNewYear, now - seconds{random() % 20'000});
    }
    if (random() % 10 == 0) now = std::min(end, now + hours{random() % 100});
  }

  const auto connection = place.open();
  Ledger& ledger = *connection;
  std::multiset<std::string> fired;
  for (const RunId id : ledger.runs().select({}))
    fired.insert(ledger.runs().find(id).value().key.value());
  const auto expected = expected_keys(GetParam(), end);
  Strings wrong;
  std::ranges::set_symmetric_difference(fired, expected, std::back_inserter(wrong));
  EXPECT_THAT(wrong, testing::IsEmpty());
  EXPECT_GT(expected.size(), 18'000);
  EXPECT_GT(restarts, 200);
}

// Lord Howe Island moves its clocks by half an hour.
INSTANTIATE_TEST_SUITE_P(Timetable, AYear,
                         testing::Values("Europe/Paris", "America/New_York",
                                         "Australia/Lord_Howe"));

}  // namespace
}  // namespace holdfast
