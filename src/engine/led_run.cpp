#include "engine/led_run.h"

#include <algorithm>

#include "engine/item_source.h"
#include "engine/queue.h"
#include "pipeline/expand.h"

namespace holdfast {
namespace {

constexpr Duration kQuickSuccession = 50ms;
constexpr std::size_t kMostStagedAhead = 64;

}  // namespace

LedRun::LedRun(const Services& services, Lanes& lanes, Admitted admitted, Role role)
    : services_(services),
      run_(std::move(admitted.run)),
      plan_(std::move(admitted.plan)),
      lanes_(lanes.of(*plan_)),
      lock_file_(std::move(admitted.lock_file)),
      concurrency_(services.ledger, run_.rank()),
      flights_(services, run_, *plan_, lock_file_.get(),
               [this](const Flight& flight, auto delay) { on_verdict(flight, delay); }),
      has_past_(services.ledger.jobs().any(run_.id)) {
  if (has_past_) unplanned_ = flights_.adopt(lanes, lanes_, role != Role::collect);
  if (role == Role::lead) schedule_.emplace(*plan_, run_.id, count_jobs(*plan_, run_.params));
}

void LedRun::refresh() {
  const auto latest = services_.ledger.runs().find(run_.id);
  if (!latest || latest->ended || latest->leader.id != run_.leader.id ||
      latest->resumed != run_.resumed) {
    superseded_ = !concluded_;
    return;
  }
  if (latest->stored_state != run_.stored_state || latest->assume_dead != run_.assume_dead) {
    recalled_ = false;
  }
  run_ = *latest;
}

bool LedRun::halted() const {
  if (run_.stored_state == RunState::cancelling) return true;
  return schedule_ && schedule_->failed() && !run_.options.keep_going.value_or(false);
}

void LedRun::recall_if_halted() {
  // A deferral puts an attempt back among the staged, so a halted run may have some again.
  if (halted() && (!std::exchange(recalled_, true) || flights_.any_staged())) {
    flights_.recall(run_.stored_state == RunState::cancelling);
  }
}

void LedRun::advance() {
  recall_if_halted();
  flights_.inquire();
  if (schedule_) {
    while (const auto step = halted() ? std::nullopt : schedule_->next_unblocked()) {
      open(*schedule_, *step);
    }
    schedule_->wake(services_.machine.now());
  }
  recall_if_halted();
  if (std::exchange(freed_concurrency_, false)) flush();
  if (flights_.empty() && (!schedule_ || halted() || schedule_->exhausted())) conclude();
}

void LedRun::on_verdict(const Flight& flight, std::optional<Duration> delay) {
  const Instant now = services_.machine.now();
  const bool quick = now - std::exchange(last_verdict_, now) < kQuickSuccession;
  streak_ = quick ? std::min(streak_ + 1, kMostStagedAhead) : 0;
  unplanned_.erase(flight.job.key);
  if (!flight.step) return;
  freed_concurrency_ = freed_concurrency_ || plan_->steps[*flight.step].action->concurrency > 0;
  if (!schedule_) return;
  if (delay) {
    schedule_->issue_again(*flight.step, flight.job, now + *delay);
  } else if (flight.job.state != JobState::cancelled) {
    schedule_->finish(*flight.step, flight.job);
  }
}

void LedRun::open(Schedule& schedule, StepId step) {
  const Action& action = *plan_->steps[step].action;
  JobBook& jobs = services_.ledger.jobs();
  FoundItems found;
  try {
    found = find_items(services_, run_, action, tally().total - 1);
  } catch (const Error& error) {
    if (error.exit() != Exit::usage) throw;
    // The action may have had a job with no item before the file was edited, and versions only
    // rise.
    const JobKey key{run_.id, action.name};
    if (has_past_) flush();
    Job job = jobs.find(key).value_or(Job{.key = key});
    job.state = JobState::failed;
    job.failure = {Reason::rejected, error.what()};
    flights_.reject(job);
    schedule.open(step, Items{}, [&] {
      schedule.withhold(step, key.item);
      schedule.finish(step, job);
    });
    return;
  }
  if (found.fresh_lines || (has_past_ && flights_.dirty())) flush();
  if (found.fresh_lines && !superseded_) {
    jobs.save_lines(run_.id, action.name, lines_path(action, run_.params), *found.fresh_lines);
  }
  const std::size_t succeeded = tally().succeeded;
  schedule.open(step, std::move(found.items), [&] {
    if (!has_past_) return;
    jobs.each(run_.id, action.name, [&](Job job) { restore(schedule, step, std::move(job)); });
  });
  if (tally().succeeded > succeeded && schedule.follows_fresh_work(step)) {
    services_.observer.notice(run_.id,
                              fmt::format("warning: {} is kept, though it succeeded before what it "
                                          "follows ran just now; only a new run redoes it",
                                          action.name));
  }
}

void LedRun::restore(Schedule& schedule, StepId step, Job job) {
  if (!schedule.withhold(step, job.key.item) || unplanned_.erase(job.key) > 0) return;
  if (has_ended(job.state)) {
    schedule.finish(step, job);
    return;
  }
  const Time time = services_.machine.time();
  const Instant when = services_.machine.now() + (job.wait.until.value_or(time) - time);
  schedule.issue_again(step, std::move(job), when);
}

bool LedRun::dispatch() {
  if (!schedule_) return true;
  bool all_fit = true;
  Wait wait;
  if (!halted() && !unplanned_.empty()) {
    wait.what = fmt::format("a job of {} that the file no longer has here to end",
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
    const Action& action = *plan_->steps[*step].action;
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
  if (!schedule_ || halted() || !unplanned_.empty() || streak_ < 2) return;
  Lane& local = *lanes_.front();
  if (flights_.staged(local) > streak_ / 4 || !local.hold().what.empty()) return;
  while (flights_.staged(local) < streak_) {
    const auto step = schedule_->next_ready(local.name(), 0);
    // A staged attempt counts against its action's concurrency.
    if (!step || plan_->steps[*step].action->concurrency > 0) return;
    if (!flights_.open_store(local) || !stage(*schedule_, *step, local)) return;
  }
}

// Tells `status` why jobs that are ready do not start.
void LedRun::publish(const Wait& wait) {
  if (wait == run_.wait) return;
  services_.ledger.begin();
  refresh();
  if (superseded_) return;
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
  refresh();
  if (superseded_) return;
  Ledger& ledger = services_.ledger;
  // The file goes first: whoever sees the run ended must find its locks free.
  if (lock_file_) lock_file_->remove();
  ledger.locks().release(run_.id);
  ledger.jobs().await(run_.rank(), {});
  run_.stored_state = final_state();
  if (has_ended(run_.stored_state)) run_.ended = services_.machine.time();
  run_.leader = {};
  run_.lock_files.clear();
  run_.wait = {};
  ledger.runs().update(run_);
  if (run_.stored_state == RunState::queued) {
    hand_to_queue(ledger, run_, lock_names(*plan_, run_.params));
  }
  concluded_ = true;
}

RunState LedRun::final_state() const {
  if (run_.stored_state == RunState::cancelling) return RunState::cancelled;
  if (!schedule_) return run_.served ? RunState::queued : RunState::interrupted;
  ensure(schedule_->failed() || schedule_->complete());
  return schedule_->failed() ? RunState::failed : RunState::succeeded;
}

void LedRun::committed() {
  Observer& observer = services_.observer;
  if (schedule_ && !std::exchange(announced_, true)) observer.run_started(run_, has_past_);
  flights_.committed();
  if (schedule_) {
    for (const auto& [step, counts] : schedule_->take_ended()) {
      observer.action_ended(run_, *plan_->steps[step].action, counts);
    }
  }
  if (!concluded_) return;
  // Any other run may have been resumed by now, and keeps its parameters until `gc`.
  if (run_.stored_state == RunState::succeeded) {
    JobStore& store = lanes_.front()->store(run_.options);
    const std::string name = run_prefix(services_.ledger.id(), run_.id);
    store.remove(Part::params, name);
    if (!run_.message.empty()) store.remove(Part::message, name);
  }
  observer.run_left(run_);
}

Instant LedRun::next_event() const {
  const Instant wake = schedule_ && !halted() ? schedule_->next_wake() : kNever;
  return std::min(wake, flights_.next_due());
}

}  // namespace holdfast
