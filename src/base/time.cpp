#include "base/time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/text.h"

namespace holdfast {
namespace {

using std::chrono::floor;

struct Unit {
  std::string_view name;
  Duration length;
};
constexpr std::array<Unit, 6> kUnits{
    {{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}, {"w", 7 * 24h}}};

std::string format_time(Time time, const char* pattern, decltype(&gmtime_r) split) {
  const std::time_t seconds = floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  split(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace

Time wall_now() { return floor<Duration>(std::chrono::system_clock::now()); }
Instant steady_now() { return floor<Duration>(std::chrono::steady_clock::now()); }

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  if (text.empty()) return std::nullopt;
  const bool bare = text.find_first_not_of(kDigits) == std::string_view::npos;
  double total = 0;
  while (!text.empty()) {
    const auto number = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(number.size());
    const auto name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());

    double count = 0;
    const auto [end, error] = std::from_chars(number.begin(), number.end(), count);
    const auto* unit = std::ranges::find(kUnits, bare ? "s" : trim(name), &Unit::name);
    if (error != std::errc{} || end != number.end() || unit == kUnits.end()) return std::nullopt;
    total += count * static_cast<double>(unit->length.count());
  }
  if (total > static_cast<double>(kLongestDuration.count())) return std::nullopt;
  return Duration{std::llround(total)};
}

std::optional<Time> parse_local_time(std::string_view text) {
  std::string spaced{text};
  std::ranges::replace(spaced, 'T', ' ');
  for (const char* pattern : {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"}) {
    std::tm parts{.tm_isdst = -1};
    const char* rest = strptime(spaced.c_str(), pattern, &parts);
    if (rest != nullptr && *rest == '\0') return Time{std::chrono::seconds{std::mktime(&parts)}};
  }
  return std::nullopt;
}

double to_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

std::string format_duration(Duration duration) {
  if (duration < 1s) return fmt::format("{}ms", std::max(duration, Duration{}) / 1ms);
  if (duration < 1min) return fmt::format("{:g}s", static_cast<double>(duration / 100ms) / 10);
  if (duration < 1h) return fmt::format("{}m{:02}s", duration / 1min, duration % 1min / 1s);
  return fmt::format("{}h{:02}m", duration / 1h, duration % 1h / 1min);
}

std::string format_local(Time time) { return format_time(time, "%F %T", localtime_r); }
std::string format_clock(Time time) { return format_time(time, "%T", localtime_r); }

std::string format_utc(Time time) {
  return fmt::format("{}.{:03}Z", format_time(time, "%FT%T", gmtime_r),
                     time.time_since_epoch() % 1s / 1ms);
}

}  // namespace holdfast
