#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "base/index_set.h"
#include "engine/services.h"
#include "pipeline/items.h"

namespace holdfast {

// Which jobs of a run may be issued next. It has no effects, and keeps a record only for jobs that
// are to be issued again, so a range of ten million costs it next to nothing.
//
// A new job waits for its step to be unblocked, then for its own item in the step's source, and
// then, if it could be reused, to be screened.
class Schedule {
 public:
  // Among hooks, a failure holds up only the steps that need the one that had it.
  enum class Kind : std::uint8_t { own_jobs, hooks };
  struct Candidate {
    StepId step = 0;
    std::size_t index = 0;
    JobKey key;
  };

  // `expected_jobs` is what count_jobs() gives.
  Schedule(const Plan& plan, RunId run, std::size_t expected_jobs, Kind kind);

  // A step whose needs are now met. Each must be opened before the next is asked for. `reach` is
  // called for it, and for each step with no jobs that is passed on the way.
  std::optional<StepId> next_unblocked(const std::function<void(StepId)>& reach);
  // `restore` is called once, to withhold() the jobs that have a past.
  void open(StepId step, Items items, const std::function<void()>& restore);
  // In place of open(), for a step whose items cannot be had. `job` stands for that failure.
  void reject(StepId step, const Job& job);
  // Keeps a job from being issued as new. False if the step has no such item.
  bool withhold(StepId step, std::string_view item);

  [[nodiscard]] bool any_to_screen() const { return !to_screen_.empty(); }
  // It must then be finished, as reused, or let through.
  Candidate take_to_screen();
  void let_through(const Candidate& candidate);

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
  [[nodiscard]] bool follows_fresh_work(StepId step) const { return nodes_[step].after_fresh; }
  // Whether no job is ready, being screened or delayed.
  [[nodiscard]] bool exhausted() const { return delayed_.empty() && nothing_ready(); }
  [[nodiscard]] bool only_delayed() const { return !delayed_.empty() && nothing_ready(); }
  [[nodiscard]] bool complete() const { return steps_left_ == 0; }
  // Whether a job has failed, and its action does not continue on error.
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] const Tally& tally() const { return tally_; }
  // The steps whose jobs have all ended since the last call, but for a single one that ran.
  std::vector<std::pair<StepId, Tally>> take_ended() { return std::exchange(ended_, {}); }

 private:
  struct Node {
    std::size_t unmet = 0;
    std::vector<StepId> followers;
    // The steps that have this one as their source, until it is opened; and from then on.
    std::vector<StepId> to_feed;
    std::vector<StepId> fed;
    bool fresh = false;
    bool after_fresh = false;
    // A hook that failed, or needs one that did.
    bool broken = false;
  };

  // A step whose needs are met, until its last job ends.
  struct OpenStep {
    Items items;
    // New jobs.
    IndexSet blocked;
    IndexSet unscreened;
    IndexSet ready;
    // Jobs that have a record.
    std::map<std::size_t, Job> blocked_again;
    std::map<std::size_t, Job> again;
    Tally tally;
    bool restoring = true;
  };

  // The job's place among its step's items, if it was taken or withheld.
  [[nodiscard]] std::optional<std::size_t> place_of(StepId step, const Job& job) const;
  // The items that the step's source has done. Null if its jobs wait for none.
  [[nodiscard]] const IndexSet* feed_of(StepId step) const;
  [[nodiscard]] bool nothing_ready() const;
  void unblock_job(StepId step, std::size_t index);
  void update(StepId step);
  void meet(StepId follower);
  void release_followers(StepId step);

  const Plan& plan_;
  RunId run_;
  Kind kind_;
  std::vector<Node> nodes_;
  std::set<StepId> unblocked_;
  std::unordered_map<StepId, OpenStep> open_;
  std::unordered_map<StepId, IndexSet> feeds_;
  std::set<StepId> to_screen_;
  std::size_t being_screened_ = 0;
  std::map<std::string, std::set<StepId>> ready_;
  std::multimap<Instant, std::pair<StepId, Job>> delayed_;
  std::vector<std::pair<StepId, Tally>> ended_;
  std::size_t steps_left_;
  Tally tally_;
  bool failed_ = false;
};

}  // namespace holdfast
