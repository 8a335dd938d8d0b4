#pragma once

#include <list>

#include "engine/reuse.h"
#include "engine/schedule.h"

namespace holdfast {

// Puts the jobs that could be reused to the test, a batch each turn, and skips those that pass. A
// job whose outputs are in S3 waits here for the answer, as others go by.
class Screening {
 public:
  // All must outlive this.
  Screening(const Services& services, Reuse& reuse, Schedule& schedule)
      : services_(services), reuse_(reuse), schedule_(schedule) {}

  void start_turn();
  // Whether screen() has anything more to do in this turn.
  [[nodiscard]] bool has_work() const;
  // Only in a transaction in which the run is known to be this leader's.
  void screen();

  // Empty unless some outputs cannot be looked at.
  [[nodiscard]] const Wait& wait() const { return wait_; }
  [[nodiscard]] Instant next_event() const;

 private:
  struct Question {
    Schedule::Candidate candidate;
    Instant since;
  };

  [[nodiscard]] bool can_take() const;
  // False while there is no answer.
  bool decide(Question& question);

  Services services_;
  Reuse& reuse_;
  Schedule& schedule_;
  std::list<Question> open_;
  bool open_asked_ = false;
  std::size_t taken_in_turn_ = 0;
  Wait wait_;
};

}  // namespace holdfast
