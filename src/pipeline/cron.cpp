#include "pipeline/cron.h"

#include <algorithm>
#include <map>
#include <sstream>

namespace holdfast {
namespace {

struct FieldSpec {
  std::string_view what;
  int least;
  int most;
  // Three letters for each value from the least.
  std::string_view names;
};

constexpr auto kFields = std::to_array<FieldSpec>({
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 7, "sunmontuewedthufrisat"},
});
constexpr std::size_t kHoursInDay = 24;
constexpr int kSunday = 7;

Strings fields_of(const std::string& line) {
  static const std::map<std::string_view, std::string, std::less<>> nicknames{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  const auto known = nicknames.find(trim(line));
  std::istringstream words{known == nicknames.end() ? lowercase(line) : known->second};
  Strings fields{std::istream_iterator<std::string>{words}, {}};
  if (fields.size() != kFields.size()) {
    throw usage_error("a schedule has five fields (minute, hour, day, month, weekday), not {}",
                      fields.size());
  }
  return fields;
}

int read_value(std::string_view text, const FieldSpec& spec) {
  const std::size_t named = text.size() == 3 ? spec.names.find(text) : std::string_view::npos;
  if (named != std::string_view::npos && named % 3 == 0)
    return spec.least + static_cast<int>(named / 3);
  const auto number = parse_integer(text);
  if (!number || *number < spec.least || *number > spec.most) {
    throw usage_error("a schedule's {} goes from {} to {}, and cannot be '{}'", spec.what,
                      spec.least, spec.most, text);
  }
  return static_cast<int>(*number);
}

// "*", "5" or "1-5", each with "/STEP" or without.
void read_range(std::string_view text, const FieldSpec& spec, std::bitset<64>& values) {
  const bool stepped = text.find('/') != std::string_view::npos;
  const std::string_view ends = take_until(text, '/');
  const int step = stepped ? read_value(text, {"step", 1, spec.most}) : 1;
  const std::size_t dash = ends.find('-');
  const int first = ends == "*" ? spec.least : read_value(ends.substr(0, dash), spec);
  int last = ends == "*" || stepped ? spec.most : first;
  if (dash != std::string_view::npos) last = read_value(ends.substr(dash + 1), spec);
  if (last == 0 && first > 0 && spec.most == kSunday) last = kSunday;
  if (last < first) throw usage_error("the range {} of a schedule runs backwards", ends);
  for (int value = first; value <= last; value += step) values.set(static_cast<std::size_t>(value));
}

std::bitset<64> read_field(const std::string& text, const FieldSpec& spec) {
  std::bitset<64> values;
  const std::string list = text + ",";
  for (std::string_view rest = list; !rest.empty();)
    read_range(take_until(rest, ','), spec, values);
  return values;
}

bool has(const std::bitset<64>& values, int value) {
  return values[static_cast<std::size_t>(value)];
}

}  // namespace

Cron::Cron(const Timing& timing) : zone_(find_time_zone(timing.zone)) {
  const Strings fields = fields_of(timing.line);
  const std::array values{&minutes_, &hours_, &days_, &months_, &weekdays_};
  for (std::size_t i = 0; i < values.size(); ++i)
    *values.at(i) = read_field(fields[i], kFields.at(i));
  if (weekdays_[0]) weekdays_.set(kSunday);
  either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
  // Every date falls on every weekday within 28 years.
  for (cctz::civil_day day{2000, 1, 1}; !matches(day); ++day) {
    if (day.year() == 2028) throw usage_error("the schedule '{}' never fires", timing.line);
  }
}

bool Cron::matches(cctz::civil_day day) const {
  const bool by_date = has(days_, day.day());
  const bool by_weekday = has(weekdays_, static_cast<int>(cctz::get_weekday(day)) + 1);
  return has(months_, day.month()) && (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

cctz::civil_minute Cron::search(cctz::civil_minute from, int step) const {
  const auto leave = [step](auto span) {
    return step > 0 ? cctz::civil_minute{span + 1} : cctz::civil_minute{span} - 1;
  };
  while (true) {
    if (const cctz::civil_day day{from}; !matches(day)) {
      from = leave(day);
    } else if (!has(hours_, from.hour())) {
      from = leave(cctz::civil_hour{from});
    } else if (!has(minutes_, from.minute())) {
      from += step;
    } else {
      return from;
    }
  }
}

Firing Cron::next(Time after) const {
  using Lookup = cctz::time_zone::civil_lookup;
  const bool every_hour = hours_.count() == kHoursInDay;
  const cctz::civil_minute now{cctz::convert(after, zone_)};
  Firing firing{.nominal = now};
  while (firing.instant <= after) {
    firing.nominal = search(firing.nominal + 1, 1);
    const Lookup found = zone_.lookup(firing.nominal);
    if (every_hour && found.kind == Lookup::SKIPPED) continue;
    firing.instant = found.kind == Lookup::SKIPPED ? found.trans : found.pre;
    if (every_hour && firing.instant <= after) firing.instant = found.post;
  }
  // The clock is about to go back, to times that the search has left behind.
  if (const Lookup here = zone_.lookup(now);
      every_hour && here.kind == Lookup::REPEATED && after < here.trans) {
    const auto again = search(cctz::civil_minute{cctz::convert(here.trans, zone_)}, 1);
    if (const Time second = zone_.lookup(again).post; second < firing.instant)
      return {second, again};
  }
  return firing;
}

Period Cron::period_of(const Firing& firing) const {
  const cctz::civil_day first{search(firing.nominal - 1, -1)};
  return {first, std::max(first, cctz::civil_day{firing.nominal} - 1)};
}

std::string Cron::format(Time time) const { return cctz::format("%Y-%m-%d %H:%M %z", time, zone_); }

cctz::time_zone find_time_zone(const std::string& name) {
  if (name.empty()) return cctz::local_time_zone();
  cctz::time_zone zone;
  // The library would take any path for a name.
  if (!is_word(name, "/_+-") || name.starts_with('/') || !cctz::load_time_zone(name, &zone)) {
    throw usage_error("there is no time zone '{}'; name one such as Europe/Paris or UTC", name);
  }
  return zone;
}

}  // namespace holdfast
