#pragma once

#include <cctz/time_zone.h>

#include <bitset>

#include "pipeline/period.h"

namespace holdfast {

struct Firing {
  Time instant;
  // What the line says, which the clock never shows if it jumps over it.
  cctz::civil_minute nominal;
};

// The instants of a five-field cron line in a time zone.
//
// A time that the clock jumps over fires at the jump, and one that it shows twice fires the first
// time. But a line that has every hour fires whenever the clock shows a match, and only then.
class Cron {
 public:
  // Throws a usage error, also for a line that never fires.
  explicit Cron(const Timing& timing);

  // The first one later than `after`.
  [[nodiscard]] Firing next(Time after) const;
  // From the day of the firing before, to the day before this one; a single day at the least.
  [[nodiscard]] Period period_of(const Firing& firing) const;
  // "2027-01-31 02:00 +0100", in its zone.
  [[nodiscard]] std::string format(Time time) const;

 private:
  using Field = std::bitset<64>;

  [[nodiscard]] bool matches(cctz::civil_day day) const;
  // The nearest match from `from` on, going by `step`: 1 or -1.
  [[nodiscard]] cctz::civil_minute search(cctz::civil_minute from, int step) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
  // Whether a day need match only one of its two fields.
  bool either_day_ = false;
  cctz::time_zone zone_;
};

// The local one for an empty name. Throws a usage error.
cctz::time_zone find_time_zone(const std::string& name);

}  // namespace holdfast
