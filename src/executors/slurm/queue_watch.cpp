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
// A site's epilog can keep a job COMPLETING for long.
constexpr Duration kLongestAwait = 30s;

news::Accepted awaiting_start(const Place& place) { return {"Slurm to start job " + place.id}; }

// Its name, and its cluster's.
std::pair<std::string, std::string> node_of(const std::string& owner) {
  const std::string both = RemoteOwner::parse(owner).node;
  std::string_view cluster = both;
  const std::string node{take_until(cluster, '@')};
  return {node, std::string{cluster}};
}

}  // namespace

void QueueWatch::track(const Token& token, const Place& place, std::size_t position,
                       std::size_t sharing, bool adopted) {
  Tracked& tracked = tracked_[token];
  move(tracked, place);
  tracked.packed_behind = position > 0;
  tracked.id_certain = true;
  auto& wanted = allocations_[place].wanted;
  wanted = wanted.value_or(sharing);
  if (adopted) {
    since(steady_now());
    return;
  }
  // The first look comes soon, since it shows a request that can never run.
  wanted_since_ =
      std::min(wanted_since_,
               steady_now() + (listed_at_ ? poll_interval_ : std::min(poll_interval_, kQuickPoll)));
  say(token, tracked, "", awaiting_start(place));
}

void QueueWatch::watch(const Token& token, const std::string& owner) {
  const RemoteOwner parts = RemoteOwner::parse(owner);
  Tracked& tracked = tracked_[token];
  move(tracked, {parts.venue, parts.allocation});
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
  tracked.id_certain = false;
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
  to_cancel_.emplace(place, steady_now());
  since(steady_now() + kCancelDelay);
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
  await_scancel();
  try {
    if (listing_unused_ && !scancel_) cancel_listed();
    if (!command_ && steady_now() >= rest_until_) ask_next();
  } catch (const Error& error) {
    trouble_ = error.what();
    rest_until_ = steady_now() + kQuickPoll;
  }
}

void QueueWatch::ask_next() {
  if (!doubted_.empty()) {
    question_ = Question::job;
    command_ = start(squeue_words(doubted_.begin()->second));
  } else if (!nodes_to_ask_.empty() && !cluster_name_) {
    question_ = Question::cluster;
    command_ = start(config_words());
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
  } else if (question_ == Question::cluster) {
    cluster_name_ = read_cluster_name(ending.output);
  } else if (question_ == Question::nodes) {
    confirm_ends(read_answering_nodes(ending.output));
  } else {
    take_word_on_job(ending);
  }
}

void QueueWatch::take_word_on_job(const Subprocess::Ending& ending) {
  const std::string name = doubted_.extract(doubted_.begin()).key();
  const Queue found = read_queue(ending.output);
  // Other tasks of its array, or another's job with its id, show that this is no empty answer.
  const bool answered = says_no_such_job(ending) || !found.empty();
  for (auto& [token, tracked] : tracked_) {
    if (tracked.place.name != name || tracked.since > asked_) continue;
    const bool there = std::ranges::any_of(found, [&](const auto& job) {
      return job.second.ours && job.second.id == tracked.place.id && !job.second.end();
    });
    if (answered && !there) {
      conclude_missing(token, tracked);
    } else {
      say(token, tracked, "unlisted",
          news::Unknown{fmt::format("Slurm to list job {}", tracked.place.id)});
    }
  }
}

void QueueWatch::absorb() {
  listed_at_ = asked_;
  listing_unused_ = true;
  rest_until_ = steady_now() + std::min(poll_interval_, kQuickPoll) / 2;
  std::map<std::string_view, const Queue::value_type*> by_id;
  for (const auto& job : queue_) {
    if (job.second.ours) by_id[job.second.id] = &job;
  }
  bool awaited = !to_cancel_.empty() && failed_cancels_ == 0;
  for (auto& [token, tracked] : tracked_) {
    if (tracked.ended) continue;
    const Place& place = tracked.place;
    const auto found = by_id.find(place.id);
    const auto* job = found == by_id.end() ? nullptr : found->second;
    // The engine asked about it, and waits to hear how it ended.
    const bool ending = job != nullptr && job->second.state == "COMPLETING";
    awaited = awaited || (!tracked.owner.empty() &&
                          asked_ < tracked.since + (ending ? kLongestAwait : 2 * kQuickPoll));
    if (tracked.since > asked_) continue;

    tracked.id_certain = job != nullptr && (tracked.id_certain || job->first == place.name);
    if (tracked.id_certain) {
      report_on(token, tracked, job->second);
    } else if (job != nullptr && !job->second.end()) {
      say(token, tracked, "renamed",
          news::Unknown{fmt::format("Slurm job {} to end; it may be this one, renamed", place.id)});
    } else if (job != nullptr || queue_.contains(place.name)) {
      conclude_missing(token, tracked);
    } else {
      doubted_[place.name] = job_of(place.id);
    }
  }
  wanted_since_ =
      busy() ? steady_now() + (awaited ? std::min(poll_interval_, kQuickPoll) : poll_interval_)
             : kNever;
}

void QueueWatch::report_on(const Token& token, Tracked& tracked, const Task& task) {
  if (const auto end = task.end()) {
    end->completed ? say_ended(token, tracked, *end) : presume_ended(token, tracked, *end);
  } else if (task.can_never_start()) {
    say(token, tracked, "never",
        news::Rejected{fmt::format("Slurm will never start job {}: {}", task.id, task.reason)});
  } else if (task.held_back()) {
    say(token, tracked, task.reason,
        news::Held{fmt::format("Slurm to start job {} ({})", job_of(task.id), task.reason), true});
  } else if (task.active()) {
    say(token, tracked, "", awaiting_start(tracked.place));
  } else {
    say(token, tracked, task.state,
        news::Unknown{fmt::format("Slurm job {} to leave the state {}", task.id, task.state)});
  }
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
    nodes_to_ask_.insert(node_of(tracked.owner).first);
  }
}

void QueueWatch::confirm_ends(const std::set<std::string>& answering) {
  nodes_to_ask_.clear();
  for (auto& [token, tracked] : tracked_) {
    const auto end = std::exchange(tracked.unconfirmed, std::nullopt);
    if (!end) continue;
    const auto [node, cluster] = node_of(tracked.owner);
    if (cluster != cluster_name_) {
      say(token, tracked, "elsewhere",
          news::Unknown{
              fmt::format("word from the cluster {}, where it was started", printable(cluster))});
    } else if (!answering.contains(node)) {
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

// Only what a listing has just shown under our name, so that no stranger with a reused id is hit.
void QueueWatch::cancel_listed() {
  listing_unused_ = false;
  std::set<Place> alive;
  for (const auto& [name, task] : queue_) {
    if (task.active() && task.state != "COMPLETING") alive.insert({name, task.id});
  }
  std::erase_if(to_cancel_, [&](const auto& entry) {
    return entry.second <= listed_at_ && !alive.contains(entry.first);
  });
  Strings words{"scancel", "--quiet"};
  being_cancelled_.clear();
  for (const auto& [place, when] : to_cancel_) {
    if (!alive.contains(place)) continue;
    being_cancelled_.push_back(place);
    words.push_back(place.id);
  }
  if (!being_cancelled_.empty()) scancel_ = start(words);
}

void QueueWatch::await_scancel() {
  const auto ending = scancel_ ? scancel_->poll() : std::nullopt;
  if (!ending) return;
  scancel_.reset();
  if (ending->status != 0) {
    since(steady_now() + ++failed_cancels_ * kQuickPoll);
    return;
  }
  failed_cancels_ = 0;
  for (const Place& place : being_cancelled_) to_cancel_.erase(place);
}

}  // namespace holdfast::slurm
