#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/services.h"
#include "pipeline/items.h"
#include "pipeline/plan.h"

namespace holdfast {

// Which jobs of a run may be issued next. It has no effects, and keeps a record only for jobs that
// are to be issued again, so a range of ten million costs it a bit each.
class Schedule {
 public:
  // `expected_jobs` is what count_jobs() gives.
  Schedule(const Plan& plan, RunId run, std::size_t expected_jobs);

  // A step whose needs are now met. Each must be opened before the next is asked for.
  std::optional<StepId> next_unblocked();
  // `restore` is called once, to withhold() the jobs that have a past.
  void open(StepId step, Items items, const std::function<void()>& restore);
  // Keeps a job from being issued as new. False if the step has no such item.
  bool withhold(StepId step, std::string_view item);

  // These two are for a job that was taken or withheld, and ignore any other.
  void finish(StepId step, const Job& job);
  void issue_again(StepId step, Job job, Instant when);

  // Makes ready the jobs whose delay is over.
  void wake(Instant now);
  [[nodiscard]] Instant next_wake() const;
  // The first step at or after `from` that has a job for this executor.
  [[nodiscard]] std::optional<StepId> next_ready(const std::string& executor, StepId from) const;
  Job take(StepId step);

  // Whether a job that the step directly waits for was issued from this schedule.
  [[nodiscard]] bool follows_fresh_work(StepId step) const { return after_fresh_[step]; }
  // Whether no job is ready or delayed.
  [[nodiscard]] bool exhausted() const { return delayed_.empty() && nothing_ready(); }
  [[nodiscard]] bool only_delayed() const { return !delayed_.empty() && nothing_ready(); }
  [[nodiscard]] bool complete() const { return steps_left_ == 0; }
  // Whether a job has failed, and its action does not continue on error.
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] const Tally& tally() const { return tally_; }
  // The steps with for_each whose jobs have all ended since the last call.
  std::vector<std::pair<StepId, Tally>> take_ended() { return std::exchange(ended_, {}); }

 private:
  // A step whose needs are met, until its last job ends.
  struct OpenStep {
    Items items;
    std::vector<bool> taken;
    std::size_t cursor = 0;
    std::map<std::size_t, Job> again;
    Tally tally;
    bool restoring = true;
  };

  // The job's place among its step's items, if it was taken or withheld.
  [[nodiscard]] std::optional<std::size_t> place_of(StepId step, const Job& job) const;
  [[nodiscard]] bool nothing_ready() const;
  void update(StepId step);
  void release_followers(StepId step);

  const Plan& plan_;
  RunId run_;
  std::vector<std::size_t> unmet_;
  std::vector<std::vector<StepId>> followers_;
  std::vector<bool> fresh_;
  std::vector<bool> after_fresh_;
  std::set<StepId> unblocked_;
  std::unordered_map<StepId, OpenStep> open_;
  std::map<std::string, std::set<StepId>> ready_;
  std::multimap<Instant, std::pair<StepId, Job>> delayed_;
  std::vector<std::pair<StepId, Tally>> ended_;
  std::size_t steps_left_;
  Tally tally_;
  bool failed_ = false;
};

}  // namespace holdfast
