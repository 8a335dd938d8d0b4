#include "engine/led_run.h"

#include <algorithm>

#include "engine/item_source.h"
#include "engine/queue.h"
#include "pipeline/expand.h"

namespace holdfast {
namespace {

constexpr Duration kQuickSuccession = 50ms;
constexpr std::size_t kMostStagedAhead = 64;

RunState state_after(Ending ending) {
  return std::array{RunState::succeeded, RunState::failed, RunState::cancelled}.at(
      static_cast<std::size_t>(ending));
}

}  // namespace

LedRun::LedRun(const Services& services, Lanes& lanes, Admitted admitted, Role role)
    : services_(services),
      run_(std::move(admitted.run)),
      role_(role),
      whole_plan_(std::move(admitted.plan)),
      plan_(run_.ending ? whole_plan_->hooks_after(*run_.ending) : *whole_plan_),
      lanes_(lanes.of(plan_)),
      locks_(services, std::move(admitted.lock_file)),
      concurrency_(services.ledger, run_.rank()),
      reuse_(services.machine, &services.ledger.results(), run_, plan_),
      flights_(services, run_, plan_, reuse_,
               [this](const Flight& flight, auto delay) { on_verdict(flight, delay); }),
      fresh_(admitted.fresh),
      has_past_(!fresh_ && services.ledger.jobs().any(run_.id)),
      announced_(role != Role::lead) {
  flights_.use_lock_file(locks_.file());
  if (has_past_) unplanned_ = flights_.adopt(lanes, lanes_, role != Role::collect);
  if (role != Role::lead && role != Role::succeed) return;
  schedule_.emplace(plan_, run_.id, count_jobs(plan_, run_.params),
                    run_.ending ? Schedule::Kind::hooks : Schedule::Kind::own_jobs);
  screening_.emplace(services, reuse_, *schedule_);
  if (reuse_.in_use()) services.ledger.results().keep(run_.file);
  // What an earlier leader reused may have changed since.
  if (has_past_ && !run_.ending) services.ledger.jobs().forget_reused(run_.id);
  if (run_.ending)
    locks_.want(lock_names(*whole_plan_, run_.params), lock_names(plan_, run_.params));
}

void LedRun::refresh() {
  const auto latest = services_.ledger.runs().find(run_.id);
  if (!latest || latest->ended || latest->leader.id != run_.leader.id ||
      latest->resumed != run_.resumed || latest->ending != run_.ending) {
    // Somebody took its jobs for dead, and their locks are gone.
    if (!over() && latest && latest->ended && latest->assume_dead) flights_.stop_all();
    superseded_ = !concluded_;
    return;
  }
  if (latest->stored_state != run_.stored_state || latest->assume_dead != run_.assume_dead) {
    recalled_ = false;
  }
  run_ = *latest;
}

bool LedRun::reread() {
  services_.ledger.begin();
  refresh();
  return !superseded_;
}

// The `finally` hooks of a cancelled run outlast that cancel, short of --assume-dead.
bool LedRun::stopping() const {
  return run_.stored_state == RunState::cancelling &&
         (run_.ending != Ending::cancelled || run_.assume_dead);
}

bool LedRun::halted() const {
  if (stopping()) return true;
  return schedule_ && schedule_->failed() && !run_.ending &&
         !run_.options.keep_going.value_or(false);
}

void LedRun::recall_if_halted() {
  // A deferral puts an attempt back among the staged, so a halted run may have some again.
  if (halted() && (!std::exchange(recalled_, true) || flights_.any_staged())) {
    flights_.recall(stopping());
  }
}

void LedRun::advance() {
  recall_if_halted();
  flights_.inquire();
  if (schedule_) {
    open_steps(*schedule_);
    schedule_->wake(services_.machine.now());
  }
  recall_if_halted();
  if (!halted() && services_.machine.now() >= locks_.next_try() && reread()) {
    locks_.pursue(run_);
    flights_.use_lock_file(locks_.file());
  }
  if (std::exchange(freed_concurrency_, false)) flush();
  if (flights_.empty() && (!schedule_ || halted() || schedule_->exhausted())) conclude();
}

void LedRun::on_verdict(const Flight& flight, std::optional<Duration> delay) {
  const Instant now = services_.machine.now();
  const bool quick = now - std::exchange(last_verdict_, now) < kQuickSuccession;
  streak_ = quick ? std::min(streak_ + 1, kMostStagedAhead) : 0;
  unplanned_.erase(flight.job.key);
  if (!flight.step) return;
  freed_concurrency_ = freed_concurrency_ || plan_.steps[*flight.step].action->concurrency > 0;
  if (!schedule_) return;
  if (delay) {
    schedule_->issue_again(*flight.step, flight.job, now + *delay);
  } else if (flight.job.state != JobState::cancelled) {
    schedule_->finish(*flight.step, flight.job);
  }
}

void LedRun::open_steps(Schedule& schedule) {
  Screening& screening = screening_.value();
  screening.start_turn();
  while (!halted() && !superseded_) {
    if (const auto step = schedule.next_unblocked([&](StepId id) { reuse_.reach(id); })) {
      open(schedule, *step);
    } else if (screening.has_work()) {
      flush();
      if (!superseded_) screening.screen();
    } else {
      return;
    }
  }
}

void LedRun::reject(Schedule& schedule, StepId step, const Error& error) {
  // The action may have had a job with no item before the file was edited, and versions only rise.
  const JobKey key{run_.id, plan_.steps[step].action->name};
  if (has_past_) flush();
  Job job = services_.ledger.jobs().find(key).value_or(Job{.key = key});
  job.state = JobState::failed;
  job.failure = {Reason::rejected, error.what()};
  flights_.reject(job);
  schedule.reject(step, job);
}

void LedRun::open(Schedule& schedule, StepId step) {
  const Action& action = *plan_.steps[step].action;
  JobBook& jobs = services_.ledger.jobs();
  FoundItems found;
  try {
    found = find_items(services_.machine, &jobs, run_, plan_, step, tally().total - 1);
  } catch (const Error& error) {
    if (error.exit() != Exit::usage) throw;
    return reject(schedule, step, error);
  }
  const std::vector<Fact> facts = reuse_.open(step, found.items);
  if (found.fresh_lines || !facts.empty() || (has_past_ && flights_.dirty())) flush();
  for (const Fact& fact : facts) {
    if (!superseded_)
      services_.ledger.results().record_fact(run_.file, {run_.id, action.name}, fact);
  }
  if (found.fresh_lines && !superseded_) {
    const std::string path = lines_path(plan_.origin_of(step), run_.params);
    jobs.save_lines(run_.id, plan_.origin_of(step).name, path, *found.fresh_lines);
    if (found.repeats > 0) {
      services_.observer.notice(run_.id, fmt::format("{} has {}; each item runs once", path,
                                                     count_of(found.repeats, "repeated line")));
    }
  }
  const std::size_t succeeded = tally().succeeded;
  schedule.open(step, std::move(found.items), [&] {
    if (!has_past_) return;
    jobs.each(run_.id, action.name, [&](Job job) { restore(schedule, step, std::move(job)); });
  });
  if (tally().succeeded > succeeded && schedule.follows_fresh_work(step)) {
    services_.observer.notice(
        run_.id, fmt::format("warning: {0} is kept, though it succeeded before what it "
                             "follows ran just now; resume --from {0} redoes it",
                             action.name));
  }
}

void LedRun::restore(Schedule& schedule, StepId step, Job job) {
  if (job.reused_from || !schedule.withhold(step, job.key.item) || job.redo ||
      unplanned_.erase(job.key) > 0)
    return;
  if (has_ended(job.state)) {
    schedule.finish(step, job);
    return;
  }
  const Time time = services_.machine.time();
  const Instant when = services_.machine.now() + (job.wait.until.value_or(time) - time);
  schedule.issue_again(step, std::move(job), when);
}

bool LedRun::dispatch() {
  if (!schedule_ || (locks_.lacking() && !halted())) return true;
  bool all_fit = true;
  Wait wait = screening_.value().wait();
  if (!halted() && !unplanned_.empty()) {
    wait.what = fmt::format("an earlier job of {} to end, which this run no longer wants",
                            unplanned_.begin()->action);
  }
  for (Lane* lane : lanes_) {
    if (halted() || !unplanned_.empty() || fill(*schedule_, *lane)) continue;
    all_fit = false;
    wait = lane->hold();
    if (wait.what.empty()) wait = flights_.store_wait(*lane);
  }
  concurrency_.publish();
  publish(wait);
  return all_fit;
}

bool LedRun::fill(Schedule& schedule, Lane& lane) {
  const std::string& executor = lane.name();
  for (StepId from = 0; flights_.reserve_staged(lane);) {
    const auto step = schedule.next_ready(executor, from);
    if (!step) return !schedule.next_ready(executor, 0);
    const Action& action = *plan_.steps[*step].action;
    if (!lane.has_room() || !flights_.open_store(lane)) break;
    if (!concurrency_.allows(action)) {
      from = *step + 1;
    } else if (!lane.fits(action.cpus) || !stage(schedule, *step, lane)) {
      break;
    }
  }
  return false;
}

bool LedRun::stage(Schedule& schedule, StepId step, Lane& lane) {
  flush();
  if (!superseded_) flights_.stage(schedule.take(step), step, lane);
  return !superseded_;
}

void LedRun::stage_ahead() {
  if (!schedule_ || halted() || !unplanned_.empty() || locks_.lacking() || streak_ < 2) return;
  Lane& local = *lanes_.front();
  if (flights_.staged(local) > streak_ / 4 || !local.hold().what.empty()) return;
  while (flights_.staged(local) < streak_) {
    const auto step = schedule_->next_ready(local.name(), 0);
    // A staged attempt counts against its action's concurrency.
    if (!step || plan_.steps[*step].action->concurrency > 0) return;
    if (!flights_.open_store(local) || !stage(*schedule_, *step, local)) return;
  }
}

// Tells `status` why jobs that are ready do not start.
void LedRun::publish(const Wait& wait) {
  if (wait == run_.wait || !reread()) return;
  run_.wait = wait;
  services_.ledger.runs().update(run_);
}

void LedRun::freeze() {
  frozen_ = true;
  flights_.give_back_room();
}

bool LedRun::dormant() const {
  return schedule_ && !frozen_ && !halted() && flights_.empty() && schedule_->only_delayed();
}

void LedRun::flush() {
  if (!over() && !flights_.flush()) superseded_ = true;
}

void LedRun::conclude() {
  flush();
  if (superseded_ || !reread()) return;
  Ledger& ledger = services_.ledger;
  // Its leader may have come back, issued more and been taken for dead again.
  superseded_ = !schedule_ && !ledger.jobs().open_attempts(run_.id).empty();
  if (superseded_) return;
  const std::optional<Ending> end = ending();
  if (!fresh_ || concurrency_.awaits()) ledger.jobs().await(run_.rank(), {});
  run_.wait = {};
  if (end && has_hooks_to_lead(*end)) {
    // They may have run before the run was resumed.
    if (!std::exchange(run_.ending, end))
      ledger.jobs().redo(run_.id, actions_of(whole_plan_->hooks_after(*end)));
    run_.leader = ledger.self();
    run_.leader_alive = hooks_due_ = true;
    ledger.runs().update(run_);
    return;
  }
  if (end && (!fresh_ || flights_.used_a_store()))
    flights_.tidy_store(lanes_.front()->store(run_.options));
  if (!fresh_ || locks_.file() != nullptr) locks_.release(run_);
  run_.stored_state = run_.served ? RunState::queued : RunState::interrupted;
  if (end) {
    run_.stored_state = state_after(*end);
    run_.ended = services_.machine.time();
    // Until now they stayed its own, since a leader that is only stopped holds on to them.
    run_.lock_files.clear();
  }
  run_.leader = {};
  ledger.runs().update(run_);
  if (run_.stored_state == RunState::queued) {
    hand_to_queue(ledger, run_, lock_names(*whole_plan_, run_.params));
  }
  concluded_ = true;
}

std::optional<Ending> LedRun::ending() const {
  if (run_.stored_state == RunState::cancelling) return run_.ending.value_or(Ending::cancelled);
  if (!schedule_) return std::nullopt;
  if (run_.ending) return run_.ending;
  ensure(schedule_->failed() || schedule_->complete());
  return schedule_->failed() ? Ending::failed : Ending::succeeded;
}

bool LedRun::has_hooks_to_lead(Ending ending) const {
  if (whole_plan_->hooks_after(ending).steps.empty()) return false;
  if (ending != Ending::cancelled) return !run_.ending;
  // With no leader on record it has lost its locks, and must not clean up under another run.
  if (run_.assume_dead || run_.leader.id == 0) return false;
  return !schedule_ || !run_.ending;
}

std::optional<Admitted> LedRun::successor() {
  if (!hooks_due_) return std::nullopt;
  return Admitted{run_, whole_plan_, locks_.take_file()};
}

std::set<RunId> LedRun::take_rivals() {
  std::set<RunId> rivals = concurrency_.take_rivals();
  rivals.merge(locks_.take_rivals());
  return rivals;
}

void LedRun::committed() {
  Observer& observer = services_.observer;
  if (!std::exchange(announced_, true)) observer.run_started(run_, has_past_);
  flights_.committed();
  if (schedule_) {
    for (const auto& [step, counts] : schedule_->take_ended()) {
      observer.action_ended(run_, *plan_.steps[step].action, counts);
    }
  }
  if (concluded_) observer.run_left(run_);
}

Instant LedRun::next_event() const {
  if (!schedule_ || halted()) return flights_.next_due();
  return std::min({flights_.next_due(), schedule_->next_wake(), screening_.value().next_event(),
                   locks_.next_try()});
}

}  // namespace holdfast
