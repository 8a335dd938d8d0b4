#pragma once

#include "cli/intakes.h"
#include "cli/watched_file.h"
#include "intake/timetable.h"

namespace holdfast {

// What makes runs for `serve` by itself: the schedules and intakes of the pipeline file, as that
// last was when it was valid.
class Sources {
 public:
  // All must outlive this, which outlives a leader that fails for want of room.
  Sources(Project& project, Observer& observer, bool until_drained);

  // True if it may have queued a run.
  bool tend();
  // Whether there is nothing more to come at once.
  [[nodiscard]] bool drained() const;

  // What to wait for before tend() is called again.
  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] Instant next_event() const;

 private:
  void reread();

  Project& project_;
  Observer& observer_;
  WatchedFile watched_;
  bool must_poll_;
  bool first_look_ = true;
  Instant next_look_;
  std::unique_ptr<const PipelineFile> file_;
  std::unique_ptr<Timetable> timetable_;
  Intakes intakes_;
};

}  // namespace holdfast
