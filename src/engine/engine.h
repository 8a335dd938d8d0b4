#pragma once

#include <map>
#include <memory>
#include <optional>

#include "engine/led_run.h"

namespace holdfast {

class Engine;

// Where an engine's runs come from: one command's own, or the queue.
class RunSource {
 public:
  virtual ~RunSource() = default;

  // Called once a turn, after runs have ended and before jobs are started.
  virtual void tend(Engine& /*engine*/) {}
  // May give the engine one run that ranks before `rival`. A run of a `stalled` recipe would only
  // wait behind an earlier one whose jobs cannot all start.
  virtual bool supply(Engine& /*engine*/, Rank /*rival*/, const std::set<RecipeId>& /*stalled*/) {
    return false;
  }
  // Work on one run has failed. It stays frozen until it is dropped. By default the command ends.
  virtual void mishap(const Run& /*run*/, const Error& error) { throw error; }
  [[nodiscard]] virtual Instant next_event() const { return kNever; }
};

// The loop that every leader runs. It shares the lanes between its runs in order of rank, and makes
// all that they write in a turn share one commit.
//
// Destroying an Engine is the same as a crash: jobs go on, and the next leader picks them up.
class Engine {
 public:
  // `local` must outlive the Engine. Only it has slots.
  Engine(const Services& services, Executor& local, LaneLimits limits)
      : services_(services), lanes_(services.machine, local, limits) {}

  // These three are for a RunSource to call.
  void lead(Admitted admitted);
  // Takes on a run that has no live leader; see LedRun. False if the engine has it already, or it
  // has a leader after all.
  bool collect(Run run, LedRun::Role role = LedRun::Role::collect);
  // Lets go of a run, as a crash would.
  void drop(RunId id);

  // Does all that can be done now, without waiting, and returns when it should next be called,
  // short of news from an executor. Any Error leaves the Engine unusable.
  Instant turn(RunSource& source);
  // Makes the next turn read what other processes have asked of its runs.
  void refresh_soon() { refresh_asked_ = true; }
  // Puts what is known on disk, before the process leaves its jobs to another.
  void commit();

  // Null unless the engine has the run.
  [[nodiscard]] const LedRun* find(RunId id) const;
  // Whether a run that is being collected has jobs of which nothing has been heard yet, or is at
  // its hooks.
  [[nodiscard]] bool undecided() const;
  [[nodiscard]] bool has_served_runs() const;
  [[nodiscard]] bool has_local_room() const { return lanes_.local().has_room(); }
  [[nodiscard]] std::size_t size() const { return runs_.size(); }
  // The plan of a recipe. The last one is kept, since runs in a queue tend to share it.
  std::shared_ptr<const Plan> plan_of(RecipeId recipe);

 private:
  LedRun& insert(Admitted admitted, LedRun::Role role);
  void wake(RunId id);
  void listen();
  // Does `work` on a run that can be worked on, and makes any failure but the ledger's that run's
  // alone.
  template <typename Work>
  void work_on(LedRun& run, Work work);
  void refresh();
  void dispatch();

  [[nodiscard]] Instant next_event() const;

  Services services_;
  // Set during a turn.
  RunSource* source_ = nullptr;
  Lanes lanes_;
  std::map<RunId, LedRun> runs_;
  // A turn visits only these. The others wait for nothing but a retry, and have an alarm.
  std::map<Rank, LedRun*> awake_;
  std::multimap<Instant, RunId> alarms_;
  std::pair<RecipeId, std::shared_ptr<const Plan>> last_plan_;
  Instant next_refresh_;
  bool refresh_asked_ = false;
  Instant commit_by_ = kNever;
  // Whether this turn changed something that only the next can act on.
  bool again_ = false;
};

}  // namespace holdfast
