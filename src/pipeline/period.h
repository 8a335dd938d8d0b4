#pragma once

#include <cctz/civil_time.h>

#include <string_view>
#include <vector>

#include "pipeline/definition.h"

namespace holdfast {

// The parameters that a schedule or `--dates` fills.
inline constexpr std::string_view kDate = "date";
inline constexpr std::string_view kEndDate = "end_date";

// Whole days, both ends included.
struct Period {
  cctz::civil_day first;
  cctz::civil_day last;

  // Sets those of the two parameters that are declared.
  void fill(Params& params, const Parameters& declared) const;
};

// "2027-01-31".
std::string format_day(cctz::civil_day day);

enum class Every : std::uint8_t { day, week, month };
constexpr auto names(Every /*unused*/) { return std::array{"day", "week", "month"}; }

// The periods that start within "FIRST..LAST", from FIRST on. Throws a usage error.
std::vector<Period> periods_in(std::string_view range, Every every);

}  // namespace holdfast
