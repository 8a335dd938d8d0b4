#include "pipeline/period.h"

#include <algorithm>
#include <utility>

namespace holdfast {
namespace {

constexpr std::size_t kMostPeriods = 100'000;

std::optional<cctz::civil_day> parse_day(std::string_view text) {
  std::string_view rest = text;
  const auto field = [&] { return parse_integer(take_until(rest, '-').substr(0, 4)).value_or(0); };
  const std::array fields{field(), field(), field()};
  const cctz::civil_day day{fields[0], fields[1], fields[2]};
  // February 30 has been carried over into March.
  return format_day(day) == text ? std::optional{day} : std::nullopt;
}

cctz::civil_day start_of(std::size_t number, cctz::civil_day first, Every every) {
  const auto count = static_cast<cctz::diff_t>(number);
  if (every != Every::month) return first + (count * (every == Every::week ? 7 : 1));
  const cctz::civil_month month = cctz::civil_month{first} + count;
  return std::min(cctz::civil_day{month} + (first.day() - 1), cctz::civil_day{month + 1} - 1);
}

}  // namespace

void Period::fill(Params& params, const Parameters& declared) const {
  if (declared.contains(kDate)) params[std::string{kDate}] = format_day(first);
  if (declared.contains(kEndDate)) params[std::string{kEndDate}] = format_day(last);
}

std::string format_day(cctz::civil_day day) {
  return fmt::format("{:04}-{:02}-{:02}", day.year(), day.month(), day.day());
}

std::vector<Period> periods_in(std::string_view range, Every every) {
  const std::size_t dots = range.find("..");
  const auto first = parse_day(range.substr(0, dots));
  const auto last = dots == std::string_view::npos ? first : parse_day(range.substr(dots + 2));
  if (!first || !last) {
    throw usage_error("--dates takes two real days, as in 2027-01-01..2027-01-31, not '{}'",
                      printable(range));
  }
  if (*last < *first) throw usage_error("--dates {} runs backwards", range);
  std::vector<Period> periods;
  for (cctz::civil_day start = *first; start <= *last;) {
    if (periods.size() == kMostPeriods) {
      throw usage_error("--dates {} is past the limit of 100,000 periods", range);
    }
    const cctz::civil_day next = start_of(periods.size() + 1, *first, every);
    periods.push_back({std::exchange(start, next), next - 1});
  }
  return periods;
}

}  // namespace holdfast
