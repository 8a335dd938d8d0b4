#pragma once

#include <functional>
#include <memory>

#include "pipeline/plan.h"
#include "ports/ledger.h"

// What users are shown of a run. The ledger has records only of jobs that were issued; the rest,
// and what each waits for, is worked out here.
namespace holdfast {

struct RunWait {
  Wait wait;
  // Whether it holds up all the run's jobs, though its turn has come.
  bool deferred = false;
};

class Reporter {
 public:
  // What an open attempt is doing, as seen from outside.
  struct Sighting {
    // Waiting, submitted, running, verifying or unknown.
    JobState state = JobState::unknown;
    // The other host that alone could say more, if there is one.
    std::string host;
  };
  // It is asked when the run has no leader to keep the ledger up to date.
  using Probe = std::function<Sighting(const Run&, const Attempt&)>;
  // The action is null for a job that is still in flight, though a resumed run no longer has it.
  using Visit = std::function<void(const Action*, const Job&)>;
  // The job stands for `count` like it.
  using VisitMany = std::function<void(const Action*, const Job&, std::size_t count)>;

  // `ledger` may be null if there is none, and so no run to ask about.
  Reporter(Ledger* ledger, Probe probe) : ledger_(ledger), probe_(std::move(probe)) {}

  // What the run as a whole waits for.
  Wait wait_of(const Run& run) { return standing(run).wait; }
  // Every job in the plan's order, and then its hooks' once they are due. An action whose lines
  // have not been read has one, with no item.
  void each_job(const Run& run, const Visit& visit);
  // The same, but of an action's jobs that were never issued, those past the first `most_unissued`
  // come as one. So a run that stopped early takes no longer to show than it took to run.
  void summarise(const Run& run, std::size_t most_unissued, const VisitMany& visit);
  const Plan& plan_of(const Run& run);

 private:
  RunWait standing(const Run& run);

  Ledger* ledger_;
  Probe probe_;
  RecipeId recipe_ = 0;
  Plan plan_;
};

}  // namespace holdfast
