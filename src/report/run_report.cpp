#include "report/run_report.h"

#include <algorithm>
#include <limits>
#include <map>

#include "engine/admission.h"
#include "engine/item_source.h"
#include "pipeline/expand.h"
#include "pipeline/items.h"
#include "pipeline/stored_plan.h"
#include "report/describe.h"

namespace holdfast {
namespace {

constexpr std::size_t kMostNeedsNamed = 3;
constexpr std::size_t kJobsAtOnce = 1024;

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
    for (const Attempt& attempt : jobs_->open_attempts(run_.id)) {
      auto& seen = open_[attempt.job];
      if (!run_.leader_alive) seen = probe(run_, attempt);
    }
    walk_steps(plan);
    in_hooks_ = true;
    if (run_.ending) walk_steps(plan.hooks_after(*run_.ending));
    while (!open_.empty()) visit_(nullptr, recorded(open_.begin()->first), 1);
  }

 private:
  static bool passes(const Job& job, const Action& action) {
    return job.state == JobState::succeeded || job.reused_from ||
           (job.state == JobState::failed && action.continue_on_error);
  }

  void walk_steps(const Plan& plan) {
    // For each step, a few of the unfinished actions that hold up whatever follows it.
    std::vector<Strings> holding_up;
    for (StepId id = 0; id < plan.steps.size(); ++id) {
      const Step& step = plan.steps[id];
      Strings unmet;
      for (const StepId earlier : step.after) {
        for (const auto& name : holding_up[earlier]) {
          if (unmet.size() < kMostNeedsNamed && std::ranges::count(unmet, name) == 0)
            unmet.push_back(name);
        }
      }
      if (step.has_jobs()) {
        if (!walk_action(plan, id, unmet)) unmet = {step.action->name};
      } else if (step.action && !step.met) {
        visit_(step.action.get(),
               {.key = {run_.id, step.action->name}, .state = JobState::skipped, .hook = in_hooks_},
               1);
      }
      holding_up.push_back(std::move(unmet));
    }
  }

  // False if some job of it has yet to do what its followers need.
  bool walk_action(const Plan& plan, StepId id, const Strings& unmet) {
    const Action& action = *plan.steps[id].action;
    bool done = true;
    const auto show = [&](Job job, std::size_t count) {
      job.hook = in_hooks_;
      if (job.state <= JobState::deferred) {
        explain(job, action, unmet.empty() && !over() ? unmet_item(plan, id, job.key.item) : unmet);
      }
      done = done && (passes(job, action) || (in_hooks_ && has_ended(job.state)));
      visit_(&action, job, count);
    };
    const Items items = settled_items(jobs_, run_, plan, id).value_or(Items{});
    const std::vector<bool> issued = issued_among(items, action);
    std::size_t unissued = 0;
    for (std::size_t first = 0; first < items.size(); first += kJobsAtOnce) {
      const std::size_t end = std::min(items.size(), first + kJobsAtOnce);
      Strings wanted;
      for (std::size_t i = first; i < end; ++i) {
        if (issued[i]) wanted.push_back(items.at(i));
      }
      auto records = jobs_->find_each(run_.id, action.name, wanted);
      for (std::size_t i = first, next = 0; i < end; ++i) {
        if (!issued[i] && ++unissued > most_unissued_) continue;
        auto record = issued[i] ? std::move(records[next++]) : std::nullopt;
        show(record ? as_seen(std::move(*record)) : Job{.key = {run_.id, action.name, items.at(i)}},
             1);
      }
    }
    if (unissued > most_unissued_) {
      show({.key = {run_.id, action.name, items.at(items.size() - 1)}}, unissued - most_unissued_);
    }
    return done;
  }

  // The job for the same item that this one still waits for, if there is one.
  Strings unmet_item(const Plan& plan, StepId id, const std::string& item) {
    const auto source = plan.steps[id].source();
    if (!source || !plan.steps[*source].has_jobs()) return {};
    const Action& action = *plan.steps[*source].action;
    const JobKey key{run_.id, action.name, item};
    return passes(jobs_->find(key).value_or(Job{}), action) ? Strings{} : Strings{job_label(key)};
  }

  // Whether the jobs that are being walked will get no further.
  [[nodiscard]] bool over() const { return run_.ended || (run_.ending && !in_hooks_); }

  std::vector<bool> issued_among(const Items& items, const Action& action) {
    std::vector<bool> issued(items.size());

    jobs_->each_item(run_.id, action.name, [&](const std::string& item) {
      if (const auto index = items.find(item)) issued[*index] = true;
    });
    return issued;
  }

  Job recorded(const JobKey& key) { return as_seen(jobs_->find(key).value_or(Job{.key = key})); }

  Job as_seen(Job job) {
    const auto open = open_.extract(job.key);
    if (const auto seen = open ? open.mapped() : std::nullopt) {
      // With no claim, only the ledger tells whether it was ever handed over.
      job.state = seen->state == JobState::submitted && job.state < seen->state ? JobState::waiting
                                                                                : seen->state;
      job.wait = job.state == JobState::running ? Wait{} : run_wait_.wait;
      if (!seen->host.empty()) job.wait = {word_from(seen->host)};
      if (job.state > JobState::submitted) job.attempts = std::max(job.attempts, 1);
    }
    return job;
  }

  void explain(Job& job, const Action& action, const Strings& unmet) const {
    if (over()) {
      job.wait = {};
      job.state = job.failure ? JobState::failed : JobState::skipped;
      if (run_.stored_state == RunState::cancelled || run_.ending == Ending::cancelled)
        job.state = JobState::cancelled;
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
  bool in_hooks_ = false;
  // The jobs with open attempts that have not been visited, and what the probe made of them.
  std::map<JobKey, std::optional<Reporter::Sighting>> open_;
};

}  // namespace

const Plan& Reporter::plan_of(const Run& run) {
  if (std::exchange(recipe_, run.recipe) != run.recipe) {
    plan_ = decode_plan(ledger_->runs().plan(run.recipe));
  }
  return plan_;
}

RunWait Reporter::standing(const Run& run) {
  if (run.ended) return {};
  const RunState state = run.state();
  if (state == RunState::running) return {run.wait};
  if (state == RunState::interrupted)
    return {{run.served ? "`holdfast serve`" : "`holdfast resume`"}};
  if (state == RunState::cancelling) {
    if (run.leader_alive && run.ending == Ending::cancelled) return {run.wait};
    if (!run.leader_alive) return {{"`holdfast cancel` to confirm that its jobs ended"}};
    return {{fmt::format("its leader, pid {}, to confirm that its jobs ended", run.leader.pid)}};
  }
  const Blocked blocked{find_obstacles(*ledger_, run, lock_names(plan_of(run), run.params))};
  if (!blocked.obstacles.empty()) return {{blocked.wait()}, true};
  if (run.served && !ledger_->has_server()) return {{"`holdfast serve`, which is not running"}};
  return run.wait.what.empty() ? RunWait{{"its turn"}} : RunWait{run.wait, true};
}

void Reporter::each_job(const Run& run, const Visit& visit) {
  summarise(
      run, std::numeric_limits<std::size_t>::max(),
      [&](const Action* action, const Job& job, std::size_t /*count*/) { visit(action, job); });
}

void Reporter::summarise(const Run& run, std::size_t most_unissued, const VisitMany& visit) {
  JobWalk{&ledger_->jobs(), run, standing(run), most_unissued, visit}.walk(plan_of(run), probe_);
}

}  // namespace holdfast
