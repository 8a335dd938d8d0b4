#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace holdfast {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
// The wall clock, for records and for people.
using Time = std::chrono::sys_time<Duration>;
// The monotonic clock, for deadlines.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Instant kNever = Instant::max();
inline constexpr Duration kLongestDuration = std::chrono::days{3650};
inline constexpr std::string_view kDurationForms = "a duration such as 90s, 10m, 1h30m or 2d";

Time wall_now();
Instant steady_now();

// Reads "90s", "1h30m", "250ms", "2d" or a number of seconds, up to kLongestDuration.
std::optional<Duration> parse_duration(std::string_view text);
// Reads "2027-01-31", "2027-01-31 02:00" or "2027-01-31T02:00:30" as local time.
std::optional<Time> parse_local_time(std::string_view text);

double to_seconds(Duration duration);
// "12ms", "3.4s", "5m07s", "2h05m".
std::string format_duration(Duration duration);
// "2027-01-31 02:00:30", in the local time zone.
std::string format_local(Time time);
// "02:00:30", in the local time zone.
std::string format_clock(Time time);
// "2027-01-31T01:00:30.250Z".
std::string format_utc(Time time);

}  // namespace holdfast
