#pragma once

#include <list>

#include "engine/draft.h"
#include "engine/services.h"
#include "pipeline/cron.h"

namespace holdfast {

// Turns the schedules of one pipeline file into queued runs. It has no clock of its own.
//
// A schedule's bookmark moves in the same transaction as its runs are made, and each run has a key
// that names its instant. So an instant fires once, whenever `serve` dies and wherever the clock is
// set. A schedule that is new starts from now, and so does one that is edited with no instant
// missed.
class Timetable {
 public:
  // `file` must outlive this. `path` is its absolute path.
  Timetable(const PipelineFile& file, std::string path);

  // Queues and commits what is due. `request` has what all the runs share.
  void fire(Ledger& ledger, Observer& observer, const Run& request, Time now);
  // Whether fire() has anything to do: also if it was never called, or the clock has gone back.
  [[nodiscard]] bool due(Time now) const { return now >= next_ || now < last_look_; }
  // Whether an instant has come that fire() has yet to deal with.
  [[nodiscard]] bool behind(Time now) const;
  // Time::max() if there are no schedules.
  [[nodiscard]] Time next() const { return next_; }

 private:
  struct Entry {
    Entry(const PipelineFile& file, const std::string& path, const Pipeline& scheduled);

    const Pipeline& pipeline;
    const Timing& timing;
    Cron cron;
    Blueprint blueprint;
    // As it last left it. A server that has another version of the file may have changed it since.
    std::optional<Bookmark> mark;
    // Until when an instant waits for the fate of a last run that has no leader.
    std::optional<Time> settled_by;
  };

  static Bookmark bookmark_for(const Entry& entry, const std::vector<Bookmark>& stored, Time now);
  // Gives when it is next due.
  static Time fire_one(Ledger& ledger, Observer& observer, Entry& entry, Bookmark& mark,
                       const Run& request, Time now);
  // Moves the bookmark up to `now`, or part of the way, and gives the instants that are to fire.
  static std::vector<Firing> advance(const Entry& entry, Bookmark& mark, Time now,
                                     Observer& observer);
  // Gives the run's id; nothing if its instant has fired before.
  static std::optional<RunId> queue(Ledger& ledger, const Entry& entry, const Firing& firing,
                                    Run request);

  std::string path_;
  std::list<Entry> entries_;
  Time next_;
  Time last_look_;
};

}  // namespace holdfast
