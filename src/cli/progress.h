#pragma once

#include <optional>

#include "cli/screen.h"
#include "engine/led_run.h"

namespace holdfast {

// The live display of one run: a bar, counts, the time left and what is running.
class Progress {
 public:
  explicit Progress(Screen& screen) : screen_(screen) {}

  // Redraws if that is due, and returns when it next is. Does nothing without a terminal.
  Instant update(const LedRun& run);

 private:
  [[nodiscard]] std::string headline(const LedRun& run, Instant now) const;

  Screen& screen_;
  Instant next_draw_;
  std::optional<Instant> began_;
  // Jobs that had ended before this leader began say nothing of its pace.
  std::size_t done_at_start_ = 0;
};

}  // namespace holdfast
