#include "engine/schedule.h"

#include <algorithm>

namespace holdfast {

Schedule::Schedule(const Plan& plan, RunId run, std::size_t expected_jobs)
    : plan_(plan),
      run_(run),
      followers_(plan.steps.size()),
      fresh_(plan.steps.size()),
      after_fresh_(plan.steps.size()),
      steps_left_(plan.steps.size()),
      tally_{.total = expected_jobs} {
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const auto& after = plan.steps[id].after;
    unmet_.push_back(after.size());
    for (const StepId earlier : after) followers_.at(earlier).push_back(id);
    if (after.empty()) unblocked_.insert(unblocked_.end(), id);
  }
}

std::optional<StepId> Schedule::next_unblocked() {
  while (!unblocked_.empty()) {
    const StepId step = unblocked_.extract(unblocked_.begin()).value();
    if (plan_.steps[step].has_jobs()) return step;
    fresh_[step] = after_fresh_[step];
    release_followers(step);
  }
  return std::nullopt;
}

void Schedule::open(StepId step, Items items, const std::function<void()>& restore) {
  const std::size_t size = items.size();
  const auto& each = plan_.steps[step].action->for_each;
  // Until now, its lines counted as one job.
  if (each && each->source == ItemSource::lines) tally_.total = tally_.total + size - 1;
  OpenStep& state = open_[step];
  state = {.items = std::move(items), .taken = std::vector<bool>(size), .tally = {.total = size}};
  restore();
  state.restoring = false;
  update(step);
}

bool Schedule::withhold(StepId step, std::string_view item) {
  OpenStep& state = open_.at(step);
  const auto index = state.items.find(item);
  if (index) state.taken[*index] = true;
  return index.has_value();
}

std::optional<std::size_t> Schedule::place_of(StepId step, const Job& job) const {
  const auto state = open_.find(step);
  return state == open_.end() ? std::nullopt : state->second.items.find(job.key.item);
}

void Schedule::finish(StepId step, const Job& job) {
  if (!place_of(step, job)) return;
  const bool good = job.state == JobState::succeeded;
  for (Tally* tally : {&tally_, &open_.at(step).tally}) ++(good ? tally->succeeded : tally->failed);
  failed_ = failed_ || (!good && !plan_.steps[step].action->continue_on_error);
  update(step);
}

void Schedule::issue_again(StepId step, Job job, Instant when) {
  if (place_of(step, job)) delayed_.emplace(when, std::pair{step, std::move(job)});
}

void Schedule::wake(Instant now) {
  while (next_wake() <= now) {
    auto [step, job] = std::move(delayed_.extract(delayed_.begin()).mapped());
    const std::size_t place = place_of(step, job).value();
    open_.at(step).again.emplace(place, std::move(job));
    update(step);
  }
}

Instant Schedule::next_wake() const { return delayed_.empty() ? kNever : delayed_.begin()->first; }

std::optional<StepId> Schedule::next_ready(const std::string& executor, StepId from) const {
  const auto steps = ready_.find(executor);
  if (steps == ready_.end()) return std::nullopt;
  const auto step = steps->second.lower_bound(from);
  return step == steps->second.end() ? std::nullopt : std::optional{*step};
}

Job Schedule::take(StepId step) {
  OpenStep& state = open_.at(step);
  fresh_[step] = true;
  Job job;
  if (!state.again.empty() && state.again.begin()->first < state.cursor) {
    job = std::move(state.again.extract(state.again.begin()).mapped());
  } else {
    job.key = {run_, plan_.steps[step].action->name, state.items.at(state.cursor)};
    state.taken[state.cursor] = true;
  }
  update(step);
  return job;
}

bool Schedule::nothing_ready() const {
  return unblocked_.empty() &&
         std::ranges::all_of(ready_, [](const auto& steps) { return steps.second.empty(); });
}

void Schedule::update(StepId step) {
  OpenStep& state = open_.at(step);
  if (state.restoring) return;
  const Action& action = *plan_.steps[step].action;
  while (state.cursor < state.taken.size() && state.taken[state.cursor]) ++state.cursor;
  if (state.cursor < state.taken.size() || !state.again.empty()) {
    ready_[action.executor].insert(step);
    return;
  }
  ready_[action.executor].erase(step);
  const Tally tally = state.tally;
  if (tally.succeeded + tally.failed < tally.total) return;
  open_.erase(step);
  if (action.for_each) ended_.emplace_back(step, tally);
  if (tally.failed == 0 || action.continue_on_error) release_followers(step);
}

void Schedule::release_followers(StepId step) {
  --steps_left_;
  for (const StepId follower : followers_[step]) {
    if (fresh_[step]) after_fresh_[follower] = true;
    if (--unmet_[follower] == 0) unblocked_.insert(follower);
  }
}

}  // namespace holdfast
