#include "report/run_report.h"

#include <algorithm>
#include <limits>
#include <map>

#include "engine/admission.h"
#include "pipeline/expand.h"
#include "pipeline/items.h"
#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

constexpr std::size_t kMostNeedsNamed = 3;

// One pass over the jobs of a run.
class JobWalk {
 public:
  JobWalk(JobBook* jobs, const Run& run, RunWait run_wait, std::size_t most_unissued,
          const Reporter::VisitMany& visit)
      : jobs_(jobs),
        run_(run),
        run_wait_(std::move(run_wait)),
        most_unissued_(most_unissued),
        visit_(visit) {}

  void walk(const Plan& plan, const Reporter::Probe& probe) {
    if (jobs_ != nullptr) {
      for (const Attempt& attempt : jobs_->open_attempts(run_.id)) {
        open_[attempt.job] = run_.leader_alive ? std::nullopt : std::optional{probe(run_, attempt)};
      }
    }
    // For each step, a few of the unfinished actions that hold up whatever follows it.
    std::vector<Strings> holding_up;
    for (const Step& step : plan.steps) {
      Strings unmet;
      for (const StepId earlier : step.after) {
        for (const auto& name : holding_up[earlier]) {
          if (unmet.size() < kMostNeedsNamed && std::ranges::count(unmet, name) == 0) {
            unmet.push_back(name);
          }
        }
      }
      if (step.action && !walk_action(*step.action, unmet)) unmet = {step.action->name};
      holding_up.push_back(std::move(unmet));
    }
    while (!open_.empty()) visit_(nullptr, recorded(open_.begin()->first), 1);
  }

 private:
  // False if some job of it has yet to do what its followers need.
  bool walk_action(const Action& action, const Strings& unmet) {
    if (!action.enabled) {
      visit_(&action, {.key = {run_.id, action.name}, .state = JobState::skipped}, 1);
      return true;
    }
    bool done = true;
    const auto show = [&](Job job, std::size_t count) {
      if (job.state <= JobState::deferred) explain(job, action, unmet);
      done = done && (job.state == JobState::succeeded ||
                      (job.state == JobState::failed && action.continue_on_error));
      visit_(&action, job, count);
    };
    const Items items = items_of(action);
    const std::vector<bool> issued = issued_among(items, action);
    std::size_t unissued = 0;
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (!issued[i] && ++unissued > most_unissued_) continue;
      JobKey key{run_.id, action.name, items.at(i)};
      show(issued[i] ? recorded(key) : Job{.key = std::move(key)}, 1);
    }
    if (unissued > most_unissued_) {
      show({.key = {run_.id, action.name, items.at(items.size() - 1)}}, unissued - most_unissued_);
    }
    return done;
  }

  std::vector<bool> issued_among(const Items& items, const Action& action) {
    std::vector<bool> issued(items.size());
    if (jobs_ == nullptr) return issued;
    jobs_->each_item(run_.id, action.name, [&](const std::string& item) {
      if (const auto index = items.find(item)) issued[*index] = true;
    });
    return issued;
  }

  Items items_of(const Action& action) {
    if (auto items = Items::known_ahead(action, run_.params)) return std::move(*items);
    const std::string path = lines_path(action, run_.params);
    const auto text = jobs_ == nullptr ? std::nullopt : jobs_->lines(run_.id, action.name, path);
    return text ? Items::from_lines(*text, path) : Items{};
  }

  Job recorded(const JobKey& key) {
    Job job = jobs_->find(key).value_or(Job{.key = key});
    const auto open = open_.extract(job.key);
    if (const auto seen = open ? open.mapped() : std::nullopt) {
      // With no claim, only the ledger tells whether it was ever handed over.
      job.state = *seen == JobState::submitted && job.state < *seen ? JobState::waiting : *seen;
      job.wait = job.state == JobState::running ? Wait{} : run_wait_.wait;
      if (job.state > JobState::submitted) job.attempts = std::max(job.attempts, 1);
    }
    return job;
  }

  void explain(Job& job, const Action& action, const Strings& unmet) const {
    if (run_.ended) {
      job.wait = {};
      job.state = job.failure ? JobState::failed : JobState::skipped;
      if (run_.stored_state == RunState::cancelled) job.state = JobState::cancelled;
    } else if (run_wait_.deferred) {
      job.state = JobState::deferred;
      job.wait = run_wait_.wait;
    } else if (!unmet.empty()) {
      job.wait = {join(unmet, ", ")};
    } else if (!run_wait_.wait.what.empty() &&
               (job.wait.what.empty() || job.state == JobState::deferred)) {
      job.wait = run_wait_.wait;
      if (run_.state() == RunState::running) job.state = JobState::deferred;
    } else if (job.wait.what.empty() || job.wait.until.value_or(Time::max()) <= wall_now()) {
      job.wait = {action.concurrency > 0 ? "a free slot, within its concurrency" : "a free slot"};
    }
  }

  JobBook* jobs_;
  const Run& run_;
  RunWait run_wait_;
  std::size_t most_unissued_;
  const Reporter::VisitMany& visit_;
  // The jobs with open attempts that have not been visited, and what the probe made of them.
  std::map<JobKey, std::optional<JobState>> open_;
};

}  // namespace

const Plan& Reporter::plan_of(const Run& run) {
  if (std::exchange(recipe_, run.recipe) != run.recipe) {
    plan_ = decode_plan(ledger_->runs().plan(run.recipe));
  }
  return plan_;
}

RunWait Reporter::standing(const Run& run) {
  if (run.id == 0 || run.ended) return {};
  const RunState state = run.state();
  if (state == RunState::running) return {run.wait};
  if (state == RunState::interrupted)
    return {{run.served ? "`holdfast serve`" : "`holdfast resume`"}};
  if (state == RunState::cancelling) {
    if (!run.leader_alive) return {{"`holdfast cancel` to confirm that its jobs ended"}};
    return {{fmt::format("its leader, pid {}, to confirm that its jobs ended", run.leader.pid)}};
  }
  const Blocked blocked{find_obstacles(*ledger_, run, lock_names(plan_of(run), run.params))};
  if (!blocked.obstacles.empty()) return {{blocked.wait()}, true};
  if (run.served && !ledger_->has_server()) return {{"`holdfast serve`, which is not running"}};
  return run.wait.what.empty() ? RunWait{{"its turn"}} : RunWait{run.wait, true};
}

void Reporter::each_job(const Run& run, const Plan& plan, const Visit& visit) {
  walk(run, plan, std::numeric_limits<std::size_t>::max(),
       [&](const Action* action, const Job& job, std::size_t /*count*/) { visit(action, job); });
}

void Reporter::summarise(const Run& run, std::size_t most_unissued, const VisitMany& visit) {
  walk(run, plan_of(run), most_unissued, visit);
}

void Reporter::walk(const Run& run, const Plan& plan, std::size_t most_unissued,
                    const VisitMany& visit) {
  JobBook* jobs = run.id == 0 ? nullptr : &ledger_->jobs();
  JobWalk{jobs, run, standing(run), most_unissued, visit}.walk(plan, probe_);
}

}  // namespace holdfast
