#pragma once

#include <memory>
#include <optional>
#include <set>

#include "engine/concurrency.h"
#include "engine/flights.h"
#include "engine/run_locks.h"
#include "engine/screening.h"

namespace holdfast {

// One run in the engine's hands.
//
// A run is either led, or collected: its leader is dead, and this process acts in that leader's
// name, only to learn how its jobs ended and then release its locks. Collecting starts nothing but
// the `finally` hooks of a cancelled run, and gives way as soon as a real leader takes the run.
//
// A run with hooks passes through two of these: one for its own jobs, and a successor for the
// hooks.
class LedRun {
 public:
  // The jobs of a collected run take none of this process's slots, unless it is to lead them later.
  enum class Role : std::uint8_t { lead, succeed, collect, collect_own };

  LedRun(const Services& services, Lanes& lanes, Admitted admitted, Role role);

  void hear(const Report& report) { flights_.hear(report); }
  // Reads what other processes have asked of the run.
  void refresh();
  // Draws the consequences of all that has been heard, and ends the run if nothing is left to do.
  void advance();
  // Reserves room for as many jobs as fit. False if some that are ready must wait.
  bool dispatch();
  void hand_over() { flights_.hand_over(); }
  // While jobs end in quick succession, writes the intents of the next local ones, so that none of
  // them waits for a sync.
  void stage_ahead();

  void flush();
  void committed();
  // After an Error: only its lock file, and the slots of its running jobs, are of any more use.
  void freeze();
  [[nodiscard]] bool led() const { return schedule_.has_value(); }
  [[nodiscard]] bool frozen() const { return frozen_; }
  // Whether it has nothing to do before next_event(), short of being cancelled.
  [[nodiscard]] bool dormant() const;

  // Whether the engine should let go of it, after the next commit.
  [[nodiscard]] bool over() const { return concluded_ || superseded_ || hooks_due_; }
  // Once it is over: the run, if its hooks are to be led next.
  std::optional<Admitted> successor();
  [[nodiscard]] bool dirty() const { return flights_.dirty(); }
  [[nodiscard]] bool undecided() const {
    return role_ == Role::succeed || (!schedule_ && flights_.undecided());
  }
  [[nodiscard]] Instant next_event() const;
  // The other runs whose jobs kept one of this run's from starting, since the last call.
  std::set<RunId> take_rivals();

  [[nodiscard]] const Run& record() const { return run_; }
  [[nodiscard]] Tally tally() const { return schedule_ ? schedule_->tally() : Tally{}; }
  [[nodiscard]] std::vector<const Job*> running() const { return flights_.running(); }

 private:
  void on_verdict(const Flight& flight, std::optional<Duration> delay);
  void open_steps(Schedule& schedule);
  void open(Schedule& schedule, StepId step);
  void reject(Schedule& schedule, StepId step, const Error& error);
  void restore(Schedule& schedule, StepId step, Job job);
  // Whether its jobs are to be stopped.
  [[nodiscard]] bool stopping() const;
  [[nodiscard]] bool halted() const;
  void recall_if_halted();
  // False if some of its jobs that are ready must wait.
  bool fill(Schedule& schedule, Lane& lane);
  bool stage(Schedule& schedule, StepId step, Lane& lane);
  void publish(const Wait& wait);
  // Starts a transaction, and reads the run in it. False if it is no longer this leader's.
  bool reread();
  void conclude();
  // Nothing if its own jobs have yet to end.
  [[nodiscard]] std::optional<Ending> ending() const;
  [[nodiscard]] bool has_hooks_to_lead(Ending ending) const;

  Services services_;
  Run run_;
  Role role_;
  std::shared_ptr<const Plan> whole_plan_;
  // That, or the plan of its hooks.
  const Plan& plan_;
  std::vector<Lane*> lanes_;
  RunLocks locks_;
  Concurrency concurrency_;
  Reuse reuse_;
  Flights flights_;
  // Only for a run that is led.
  std::optional<Schedule> schedule_;
  std::optional<Screening> screening_;

  bool fresh_;
  bool has_past_;
  bool announced_;
  bool hooks_due_ = false;
  bool recalled_ = false;
  bool concluded_ = false;
  bool superseded_ = false;
  bool frozen_ = false;
  // Whether a verdict has freed a place under some action's concurrency, unknown to the ledger.
  bool freed_concurrency_ = false;
  // How many attempts in a row have ended hard on each other's heels.
  std::size_t streak_ = 0;
  Instant last_verdict_;
  // Adopted jobs that have no place in the schedule, since the file has changed or they are to be
  // redone. They may be doing what a new job would, so nothing starts until they have ended.
  std::set<JobKey> unplanned_;
};

}  // namespace holdfast
