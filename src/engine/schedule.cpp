#include "engine/schedule.h"

#include <algorithm>

namespace holdfast {

Schedule::Schedule(const Plan& plan, RunId run, std::size_t expected_jobs, Kind kind)
    : plan_(plan),
      run_(run),
      kind_(kind),
      nodes_(plan.steps.size()),
      steps_left_(plan.steps.size()),
      tally_{.total = expected_jobs} {
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    nodes_[id].unmet = step.after.size();
    for (const StepId earlier : step.after) nodes_.at(earlier).followers.push_back(id);
    if (const auto source = step.source()) {
      ++nodes_[id].unmet;
      (step.has_jobs() ? nodes_.at(*source).to_feed : nodes_.at(*source).followers).push_back(id);
    }
    if (nodes_[id].unmet == 0) unblocked_.insert(unblocked_.end(), id);
  }
}

std::optional<StepId> Schedule::next_unblocked(const std::function<void(StepId)>& reach) {
  while (!unblocked_.empty()) {
    const StepId step = unblocked_.extract(unblocked_.begin()).value();
    Node& node = nodes_[step];
    reach(step);
    node.broken = std::ranges::any_of(plan_.steps[step].needs,
                                      [&](StepId need) { return nodes_[need].broken; });
    if (plan_.steps[step].has_jobs() && !node.broken) return step;
    node.fresh = node.after_fresh;
    release_followers(step);
  }
  return std::nullopt;
}

void Schedule::open(StepId step, Items items, const std::function<void()>& restore) {
  const std::size_t size = items.size();
  const auto& each = plan_.origin_of(step).for_each;
  // Until now, its lines counted as one job.
  if (each && each->source == ItemSource::lines) tally_.total = tally_.total + size - 1;
  OpenStep& state = open_[step];
  state = {.items = std::move(items), .blocked = IndexSet{size}, .tally = {.total = size}};
  Node& node = nodes_[step];
  node.fed = std::exchange(node.to_feed, {});
  if (!node.fed.empty()) feeds_[step] = {};
  for (const StepId follower : node.fed) meet(follower);

  restore();
  if (const IndexSet* feed = feed_of(step)) {
    for (IndexSet done = *feed; !done.empty();) unblock_job(step, done.pop());
  } else {
    std::swap(state.blocked, plan_.steps[step].reuses() ? state.unscreened : state.ready);
  }
  state.restoring = false;
  update(step);
}

void Schedule::reject(StepId step, const Job& job) {
  open_[step] = {.tally = {.total = 1}, .restoring = false};
  finish(step, job);
}

bool Schedule::withhold(StepId step, std::string_view item) {
  OpenStep& state = open_.at(step);
  const auto index = state.items.find(item);
  if (index) state.blocked.erase(*index);
  return index.has_value();
}

Schedule::Candidate Schedule::take_to_screen() {
  const StepId step = *to_screen_.begin();
  OpenStep& state = open_.at(step);
  const std::size_t index = state.unscreened.pop();
  if (state.unscreened.empty()) to_screen_.erase(step);
  ++being_screened_;
  return {step, index, {run_, plan_.steps[step].action->name, state.items.at(index)}};
}

void Schedule::let_through(const Candidate& candidate) {
  --being_screened_;
  open_.at(candidate.step).ready.insert(candidate.index);
  update(candidate.step);
}

std::optional<std::size_t> Schedule::place_of(StepId step, const Job& job) const {
  const auto state = open_.find(step);
  return state == open_.end() ? std::nullopt : state->second.items.find(job.key.item);
}

const IndexSet* Schedule::feed_of(StepId step) const {
  const auto source = plan_.steps[step].source();
  const auto feed = source ? feeds_.find(*source) : feeds_.end();
  return feed == feeds_.end() ? nullptr : &feed->second;
}

void Schedule::finish(StepId step, const Job& job) {
  const auto place = place_of(step, job);
  if (!place) return;
  auto count = job.state == JobState::succeeded ? &Tally::succeeded : &Tally::failed;
  if (job.state == JobState::skipped) {
    count = &Tally::reused;
    --being_screened_;
  }
  for (Tally* tally : {&tally_, &open_.at(step).tally}) ++(tally->*count);
  if (count == &Tally::failed && !plan_.steps[step].action->continue_on_error) {
    failed_ = true;
  } else if (const auto feed = feeds_.find(step); feed != feeds_.end()) {
    feed->second.insert(*place);
    for (const StepId follower : nodes_[step].fed) {
      if (!open_.contains(follower)) continue;
      unblock_job(follower, *place);
      update(follower);
    }
  }
  update(step);
}

void Schedule::unblock_job(StepId step, std::size_t index) {
  OpenStep& state = open_.at(step);
  if (state.blocked.erase(index)) {
    (plan_.steps[step].reuses() ? state.unscreened : state.ready).insert(index);
  } else {
    state.again.insert(state.blocked_again.extract(index));
  }
}

void Schedule::issue_again(StepId step, Job job, Instant when) {
  if (place_of(step, job)) delayed_.emplace(when, std::pair{step, std::move(job)});
}

void Schedule::wake(Instant now) {
  while (next_wake() <= now) {
    auto [step, job] = std::move(delayed_.extract(delayed_.begin()).mapped());
    const std::size_t place = place_of(step, job).value();
    const IndexSet* feed = feed_of(step);
    OpenStep& state = open_.at(step);
    (feed == nullptr || feed->contains(place) ? state.again : state.blocked_again)
        .emplace(place, std::move(job));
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
  nodes_[step].fresh = true;
  Job job;
  if (!state.again.empty() &&
      (state.ready.empty() || state.again.begin()->first < state.ready.front())) {
    job = std::move(state.again.extract(state.again.begin()).mapped());
  } else {
    job.key = {run_, plan_.steps[step].action->name, state.items.at(state.ready.pop())};
  }
  update(step);
  return job;
}

bool Schedule::nothing_ready() const {
  return unblocked_.empty() && to_screen_.empty() && being_screened_ == 0 &&
         std::ranges::all_of(ready_, [](const auto& steps) { return steps.second.empty(); });
}

void Schedule::update(StepId step) {
  const OpenStep& state = open_.at(step);
  if (state.restoring) return;
  const Action& action = *plan_.steps[step].action;
  if (!state.unscreened.empty()) to_screen_.insert(step);
  if (!state.ready.empty() || !state.again.empty()) {
    ready_[action.executor].insert(step);
    return;
  }
  ready_[action.executor].erase(step);
  const Tally tally = state.tally;
  if (tally.done() < tally.total) return;
  open_.erase(step);
  if (action.for_each || tally.reused > 0) ended_.emplace_back(step, tally);
  const bool good = tally.failed == 0 || action.continue_on_error;
  nodes_[step].broken = !good;
  if (good || kind_ == Kind::hooks) release_followers(step);
}

void Schedule::meet(StepId follower) {
  if (--nodes_[follower].unmet == 0) unblocked_.insert(follower);
}

void Schedule::release_followers(StepId step) {
  --steps_left_;
  const Node& node = nodes_[step];
  for (const StepId follower : node.to_feed) meet(follower);
  for (const StepId follower : node.followers) {
    if (node.fresh) nodes_[follower].after_fresh = true;
    meet(follower);
  }
}

}  // namespace holdfast
