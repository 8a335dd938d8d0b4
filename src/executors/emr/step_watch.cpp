#include "executors/emr/step_watch.h"

#include "executors/remote/remote_worker.h"

namespace holdfast::emr {
namespace {

// A step that has just ended most likely has a receipt on its way.
constexpr Duration kTimeForReceipt = 5s;
constexpr Duration kPaceWindow = 2min;
// A dead cluster's steps can look alive for a while.
constexpr int kPollsPerDescription = 10;
// EMR keeps at least this many ended steps.
constexpr std::size_t kStepsKept = 1000;
// A step that listings have lacked for less may only be new to them.
constexpr Duration kLongestLag = 10min;

news::Ended lost(std::string why) { return {.failure = Failure{Reason::lost, std::move(why)}}; }

std::string because(const std::string& reason) { return reason.empty() ? "" : ": " + reason; }

news::Ended end_of(const aws::Step& step, const aws::Cluster& cluster) {
  if (step.state == "COMPLETED") return {.completed = true};
  return lost(
      fmt::format("step {} on {} is {}{}", step.id, cluster.id, step.state, because(step.reason)));
}

}  // namespace

ClusterFacts::ClusterFacts(aws::Emr& api, std::string cluster_id)
    : emr(api),
      id(std::move(cluster_id)),
      description(emr, [this](auto done) { emr.describe(id, std::move(done)); }),
      active_steps(emr, [this](auto done) { emr.active_steps(id, std::move(done)); }) {}

void StepWatch::track(const Token& token, const std::string& step, std::size_t sharing) {
  const Instant now = facts_.emr.now();
  if (tracked_.empty()) next_description_ = now + kPollsPerDescription * poll_interval_;
  next_poll_ = std::min(next_poll_, now + poll_interval_);
  Tracked& tracked = tracked_[token];
  tracked.since = tracked.last_seen = now;
  bind(tracked, step);
  tracked.sharing = sharing;
  say(token, tracked, "");
}

void StepWatch::watch(const Token& token, const std::string& owner) {
  const std::string step = RemoteOwner::parse(owner).allocation;
  Tracked& tracked = tracked_[token];
  tracked.owner = owner;
  tracked.said.reset();
  const auto end = std::exchange(tracked.end, std::nullopt);
  const aws::Cluster* cluster = facts_.description.last();
  if (end && !step.empty() && step == tracked.step &&
      (cluster == nullptr || cluster->gone() || !cluster->ending())) {
    say_ended(token, tracked, *end);
    return;
  }
  bind(tracked, step);
  tracked.since = tracked.last_seen = facts_.emr.now();
  next_poll_ = std::min(next_poll_, tracked.since);
}

void StepWatch::forget(const Token& token) {
  if (auto entry = tracked_.extract(token)) bind(entry.mapped(), "");
  if (tracked_.empty()) next_poll_ = kNever;
}

std::pair<std::string, std::size_t> StepWatch::step_of(const Token& token) const {
  const auto found = tracked_.find(token);
  if (found == tracked_.end()) return {};
  return {found->second.step, found->second.sharing};
}

void StepWatch::bind(Tracked& tracked, const std::string& step) {
  if (tracked.step == step) return;
  const Instant now = facts_.emr.now();
  if (!tracked.step.empty() && --steps_.at(tracked.step) == 0) {
    steps_.erase(tracked.step);
    retired_.push_back({now, tracked.step});
  }
  tracked.step = step;
  tracked.sharing = 0;
  if (step.empty()) return;
  if (steps_.empty() && retired_.empty()) busy_since_ = now;
  ++steps_[step];
}

double StepWatch::pace(int least) const {
  if (std::ssize(retired_) < least) return 0;
  const Duration span = std::clamp<Duration>(facts_.emr.now() - busy_since_, 1ms, kPaceWindow);
  return static_cast<double>(retired_.size()) / to_seconds(span);
}

void StepWatch::tick() {
  const Instant now = facts_.emr.now();
  while (!retired_.empty() && retired_.front().when + kPaceWindow < now) retired_.pop_front();
  if (const auto* listing = facts_.active_steps.last();
      listing != nullptr && listing->asked > absorbed_) {
    absorb(*listing);
  }
  if (tracked_.empty()) return;
  if (now >= next_poll_) poll();
  if (now >= investigate_at_) investigate();
}

void StepWatch::poll() {
  facts_.active_steps.since(next_poll_);
  const aws::Failure* trouble = facts_.active_steps.trouble();
  if (trouble == nullptr) return;
  const std::string why =
      fmt::format("EMR to list the steps of {} ({})", facts_.id, trouble->describe());
  for (auto& [token, tracked] : tracked_) say(token, tracked, why);
}

void StepWatch::absorb(const aws::Listing<aws::Step>& listing) {
  const Instant now = facts_.emr.now();
  absorbed_ = listing.asked;
  active_ = StepIndex{listing.items};
  // So the calls per minute stay the same, however long the listing.
  next_poll_ = tracked_.empty() ? kNever : now + listing.pages * poll_interval_;
  for (auto& [token, tracked] : tracked_) {
    if (tracked.end) continue;
    const Sighting* seen = active_.find(token, tracked.step);
    tracked.missing = seen == nullptr && tracked.since <= listing.asked;
    if (seen != nullptr) {
      bind(tracked, seen->step.id);
      tracked.sharing = seen->sharing;
      tracked.last_seen = now;
      say(token, tracked, "");
    } else if (tracked.missing) {
      investigate_at_ = std::min(
          investigate_at_, now + (tracked.said ? std::min(kTimeForReceipt, poll_interval_) : 0s));
    } else if (!tracked.said) {
      next_poll_ = now;
    }
  }
  if (!tracked_.empty() && now >= next_description_) {
    next_description_ = now + kPollsPerDescription * poll_interval_;
    facts_.description.since(now);
  }
  if (const aws::Cluster* cluster = facts_.description.last();
      cluster != nullptr && cluster->ending()) {
    for (auto& [token, tracked] : tracked_) tracked.missing = !tracked.end;
    investigate_at_ = std::min(investigate_at_, now);
  }
}

// The cluster is described last: EMR calls its steps cancelled as it begins to shut down, while
// their processes may run for minutes more.
void StepWatch::investigate() {
  if (!history_ && !history_call_.busy()) {
    std::vector<std::pair<Token, std::string>> sought;
    for (const auto& [token, tracked] : tracked_) {
      if (tracked.missing) sought.emplace_back(token, tracked.step);
    }
    if (sought.empty()) {
      investigate_at_ = kNever;
      return;
    }
    const auto all_found = [sought](const std::vector<aws::Step>& steps) {
      const StepIndex index{steps};
      return std::ranges::all_of(
          sought, [&](const auto& one) { return index.find(one.first, one.second) != nullptr; });
    };
    facts_.emr.recent_steps(facts_.id, all_found, history_call_.expect());
  }
  if (auto history = history_call_.take()) {
    history_ = std::move(history);
    history_came_ = facts_.emr.now();
  }
  if (!history_) return;
  if (const aws::Cluster* cluster = facts_.description.since(history_came_)) {
    conclude(*cluster, *std::exchange(history_, std::nullopt));
    investigate_at_ = kNever;
  } else if (const aws::Failure* trouble = facts_.description.trouble()) {
    for (auto& [token, tracked] : tracked_) {
      if (tracked.missing)
        say(token, tracked, fmt::format("EMR to describe {} ({})", facts_.id, trouble->describe()));
    }
  }
}

void StepWatch::conclude(const aws::Cluster& cluster,
                         const aws::Result<aws::Listing<aws::Step>>& history) {
  const auto* listing = std::get_if<aws::Listing<aws::Step>>(&history);
  const StepIndex index = listing != nullptr ? StepIndex{listing->items} : StepIndex{};
  for (auto& [token, tracked] : tracked_) {
    if (!tracked.missing || (listing != nullptr && tracked.since > listing->asked)) continue;
    tracked.missing = false;
    const Sighting* seen = index.find(token, tracked.step);
    if (seen != nullptr &&
        (cluster.ending() ? seen->step.state == "COMPLETED" : seen->step.ended())) {
      say_ended(token, tracked, end_of(seen->step, cluster));
    } else if (cluster.ending() && !cluster.gone() && !tracked.owner.empty()) {
      say(token, tracked, fmt::format("{} to finish shutting down", cluster.id));
    } else if (cluster.ending()) {
      say_ended(token, tracked,
                lost(fmt::format("cluster {} is {}{}", cluster.id, cluster.state,
                                 because(cluster.reason))));
    } else if (seen != nullptr) {
      say(token, tracked,
          seen->step.active() ? ""
                              : fmt::format("step {} to leave the state {}", seen->step.id,
                                            printable(seen->step.state)));
    } else if (listing != nullptr && tracked.step.empty() && tracked.owner.empty()) {
      say_ended(token, tracked, lost("EMR shows no step for it"));
    } else if (listing != nullptr && listing->complete && listing->items.size() >= kStepsKept &&
               listing->asked > tracked.last_seen + kLongestLag) {
      say_ended(token, tracked, lost("its step ended so long ago that EMR has forgotten it"));
    } else {
      say(token, tracked, fmt::format("EMR to list its step on {}", cluster.id));
    }
  }
}

void StepWatch::say(const Token& token, Tracked& tracked, const std::string& unknown) {
  if (tracked.end || std::exchange(tracked.said, unknown) == unknown) return;
  reports_.push_back({token, unknown.empty()
                                 ? News{news::Accepted{fmt::format("{} to start its step {}",
                                                                   facts_.id, tracked.step)}}
                                 : news::Unknown{unknown}});
}

void StepWatch::say_ended(const Token& token, Tracked& tracked, news::Ended end) {
  end.owner = tracked.owner;
  tracked.end = end;
  reports_.push_back({token, std::move(end)});
}

}  // namespace holdfast::emr
