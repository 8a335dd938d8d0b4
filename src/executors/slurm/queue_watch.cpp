#include "executors/slurm/queue_watch.h"

#include <algorithm>

#include "executors/remote/remote_worker.h"

namespace holdfast::slurm {
namespace {

// While the engine awaits word of some attempt.
constexpr Duration kQuickPoll = 2s;
constexpr Duration kLingerTime = 1s;
// So that a run's cancels share a command.
constexpr Duration kCancelDelay = 300ms;
constexpr Duration kCancelRetry = 2s;

}  // namespace

void QueueWatch::track(const Token& token, const Place& place, std::size_t position,
                       std::size_t sharing) {
  Tracked& tracked = tracked_[token];
  move(tracked, place);
  tracked.packed_behind = position > 0;
  auto& wanted = allocations_[place].wanted;
  wanted = wanted.value_or(sharing);
  // The first look comes soon, since it shows a request that can never run.
  wanted_since_ =
      std::min(wanted_since_,
               steady_now() + (listed_at_ ? poll_interval_ : std::min(poll_interval_, kQuickPoll)));
  say(token, tracked, "", news::Accepted{});
}

void QueueWatch::watch(const Token& token, const std::string& owner) {
  const RemoteOwner parts = RemoteOwner::parse(owner);
  Tracked& tracked = tracked_[token];
  move(tracked, {parts.site, parts.allocation});
  tracked.owner = owner;
  tracked.ended = false;
  tracked.said.reset();
  wanted_since_ = std::min(wanted_since_, steady_now());
}

void QueueWatch::move(Tracked& tracked, const Place& place) {
  tracked.since = steady_now();
  if (tracked.place == place) return;
  if (const auto old = allocations_.find(tracked.place);
      old != allocations_.end() && --old->second.attempts == 0) {
    allocations_.erase(old);
    vacated_.insert(tracked.since);
  }
  tracked.place = place;
  if (!place.name.empty()) ++allocations_[place].attempts;
}

void QueueWatch::stop(const Token& token) {
  const auto found = tracked_.find(token);
  if (found == tracked_.end() || found->second.ended || std::exchange(found->second.stopped, true))
    return;
  const Place& place = found->second.place;
  auto& wanted = allocations_.at(place).wanted;
  if (wanted && --*wanted == 0) cancel(place);
}

void QueueWatch::cancel(const Place& place) {
  if (to_cancel_.empty()) cancel_at_ = steady_now() + kCancelDelay;
  to_cancel_.insert(place);
}

void QueueWatch::forget(const Token& token) {
  if (auto entry = tracked_.extract(token)) move(entry.mapped(), {});
}

int QueueWatch::queued() const { return static_cast<int>(allocations_.size() + vacated_.size()); }

Place QueueWatch::place_of(const Token& token) const {
  const auto found = tracked_.find(token);
  return found == tracked_.end() ? Place{} : found->second.place;
}

bool QueueWatch::has_job(const std::string& name) const {
  const auto first = allocations_.lower_bound({name});
  return first != allocations_.end() && first->first.name == name;
}

const Queue* QueueWatch::since(Instant instant) {
  if (listed_at_ >= instant) return &queue_;
  wanted_since_ = std::min(wanted_since_, instant);
  return nullptr;
}

void QueueWatch::tick() {
  vacated_.erase(vacated_.begin(), vacated_.lower_bound(steady_now() - kLingerTime));
  if (const auto ending = command_ ? command_->poll() : std::nullopt) {
    command_.reset();
    take_answer(*ending);
  }
  try {
    if (!command_ && steady_now() >= rest_until_) ask_next();
    cancel_tasks();
  } catch (const Error& error) {
    trouble_ = error.what();
    rest_until_ = cancel_at_ = steady_now() + kQuickPoll;
  }
}

void QueueWatch::ask_next() {
  if (!doubted_.empty()) {
    question_ = Question::job;
    command_ = start(squeue_words(doubted_.begin()->second));
  } else if (!nodes_to_ask_.empty()) {
    question_ = Question::nodes;
    command_ = start(sinfo_words(nodes_to_ask_));
  } else if (steady_now() >= wanted_since_) {
    question_ = Question::queue;
    asked_ = steady_now();
    command_ = start(squeue_words());
  }
}

void QueueWatch::take_answer(const Subprocess::Ending& ending) {
  const bool gone = question_ == Question::job && says_no_such_job(ending);
  if (ending.status != 0 && !gone) {
    doubted_.clear();
    nodes_to_ask_.clear();
    trouble_ = complaint_in(ending);
    rest_until_ = steady_now() + std::min<Duration>(poll_interval_, ++failures_ * kQuickPoll);
    for (auto& [token, tracked] : tracked_) {
      say(token, tracked, trouble_, no_answer(trouble_));
    }
    return;
  }
  failures_ = 0;
  trouble_.clear();
  if (question_ == Question::queue) {
    queue_ = read_queue(ending.output);
    absorb();
  } else if (question_ == Question::nodes) {
    confirm_ends(read_silent_nodes(ending.output));
  } else {
    const std::string name = doubted_.extract(doubted_.begin()).key();
    const Queue found = read_queue(ending.output);
    for (auto& [token, tracked] : tracked_) {
      if (tracked.place.name != name || tracked.since > asked_) continue;
      if (gone || (!found.empty() && !found.contains(name))) {
        conclude_missing(token, tracked);
      } else {
        say(token, tracked, "unlisted",
            news::Unknown{fmt::format("Slurm to list job {}", tracked.place.id)});
      }
    }
  }
}

void QueueWatch::absorb() {
  listed_at_ = asked_;
  rest_until_ = steady_now() + std::min(poll_interval_, kQuickPoll) / 2;
  std::map<Place, const Task*> listed;
  for (const auto& [name, task] : queue_) listed[{name, task.id}] = &task;
  bool awaited = false;
  for (auto& [token, tracked] : tracked_) {
    if (tracked.ended) continue;
    if (tracked.since > asked_) {
      awaited = awaited || !tracked.owner.empty();
      continue;
    }
    const Place& place = tracked.place;
    const auto found = listed.find(place);
    const Task* task = found == listed.end() ? nullptr : found->second;
    const auto sibling = listed.lower_bound({place.name, job_of(place.id)});
    if (task == nullptr) {
      if (sibling != listed.end() && sibling->first.name == place.name) {
        conclude_missing(token, tracked);
      } else {
        doubted_[place.name] = job_of(place.id);
      }
    } else if (auto end = task->end()) {
      task->state == "NODE_FAIL" ? presume_ended(token, tracked, *end)
                                 : say_ended(token, tracked, *end);
    } else if (task->can_never_start()) {
      say(token, tracked, "never",
          news::Rejected{fmt::format("Slurm will never start job {}: {}", task->id, task->reason)});
    } else if (task->active()) {
      say(token, tracked, "", news::Accepted{});
      // Somebody is waiting to hear why it ended, or that it has.
      awaited = awaited || (!tracked.owner.empty() && (task->state == "COMPLETING" ||
                                                       asked_ < tracked.since + 2 * kQuickPoll));
    } else {
      say(token, tracked, task->state,
          news::Unknown{fmt::format("Slurm job {} to leave the state {}", task->id, task->state)});
    }
  }
  wanted_since_ = tracked_.empty() ? kNever
                                   : steady_now() + (awaited ? std::min(poll_interval_, kQuickPoll)
                                                             : poll_interval_);
}

void QueueWatch::conclude_missing(const Token& token, Tracked& tracked) {
  presume_ended(token, tracked,
                {.failure = Failure{Reason::lost,
                                    fmt::format("Slurm no longer has job {}", tracked.place.id)}});
}

// Slurm gives up on a node that is cut off, where the job may still be running. With no claim, the
// engine's fence settles it.
void QueueWatch::presume_ended(const Token& token, Tracked& tracked, news::Ended end) {
  if (tracked.owner.empty()) {
    say_ended(token, tracked, std::move(end));
  } else if (!tracked.ended) {
    tracked.unconfirmed = std::move(end);
    nodes_to_ask_.insert(RemoteOwner::parse(tracked.owner).node);
  }
}

void QueueWatch::confirm_ends(const std::set<std::string>& silent) {
  nodes_to_ask_.clear();
  for (auto& [token, tracked] : tracked_) {
    const auto end = std::exchange(tracked.unconfirmed, std::nullopt);
    if (!end) continue;
    if (const std::string node = RemoteOwner::parse(tracked.owner).node; silent.contains(node)) {
      say(token, tracked, "silent",
          news::Unknown{fmt::format("word from the node {}, where it may still be running", node)});
    } else {
      say_ended(token, tracked, *end);
    }
  }
}

void QueueWatch::say(const Token& token, Tracked& tracked, const std::string& gist, News news) {
  if (!tracked.ended && std::exchange(tracked.said, gist) != gist)
    reports_.push_back({token, std::move(news)});
}

void QueueWatch::say_ended(const Token& token, Tracked& tracked, news::Ended end) {
  end.owner = tracked.owner;
  end.blameless = tracked.packed_behind;
  if (!std::exchange(tracked.ended, true)) reports_.push_back({token, std::move(end)});
}

void QueueWatch::cancel_tasks() {
  if (const auto ending = scancel_ ? scancel_->poll() : std::nullopt) {
    scancel_.reset();
    if (ending->status == 0) {
      for (const auto& task : being_cancelled_) to_cancel_.erase(task);
    } else {
      cancel_at_ = steady_now() + kCancelRetry;
    }
  }
  if (to_cancel_.empty() || scancel_ || steady_now() < cancel_at_) return;
  // One job at a time, by name as well as id, so that no stranger with a reused id is hit.
  const std::string name = to_cancel_.begin()->name;
  Strings words{"scancel", "--quiet", "--name=" + name};
  being_cancelled_.clear();
  for (const Place& task : to_cancel_) {
    if (task.name != name) break;
    being_cancelled_.push_back(task);
    words.push_back(task.id);
  }
  scancel_ = start(words);
}

}  // namespace holdfast::slurm
