#include "executors/emr/member.h"

namespace holdfast::emr {
namespace {

// A lease is kept this long after its last use, so that the next job of a chain needs no pause.
constexpr Duration kLinger = 15s;
// After holding one for this long, we give others a turn.
constexpr Duration kLongestTenure = 5min;
constexpr Duration kOthersTurn = 30s;
// Steps are added when half of the depth is left.
constexpr int kLeastRounds = 4;
constexpr double kSecondsOfWork = 120;

}  // namespace

bool Member::survey(Instant since) {
  ClusterFacts& facts = cluster->facts;
  // While we have steps there, or a hand on the lease, it is being looked at anyway.
  if (cluster->own() > 0 || lease.being_taken()) {
    return facts.description.last() != nullptr || facts.description.since(since) != nullptr;
  }
  const aws::Cluster* described =
      facts.description.since(lease.held() ? Instant{} : since, poll_interval_);
  if (described == nullptr) return false;
  if (described->state == "RUNNING") {
    const auto* listing = facts.active_steps.since(since, poll_interval_);
    cluster->tick();
    return listing != nullptr;
  }
  cluster->forget_load();
  return true;
}

bool Member::joinable() {
  if (const aws::Failure* failure = cluster->trouble(); failure != nullptr && failure->refused())
    return false;
  const aws::Cluster* described = cluster->facts.description.last();
  return role == Role::usable && described != nullptr && described->up() && !cluster->ending() &&
         lease.obtainable() && (cluster->own() > 0 || cluster->load() < slots());
}

int Member::slots() { return cluster->facts.description.last()->slots; }

int Member::depth() {
  const double work =
      std::min<double>(cluster->watch.pace(slots()) * kSecondsOfWork, aws::kMostActiveSteps);
  return std::min(std::max(kLeastRounds * slots(), static_cast<int>(work)),
                  cluster->load() + cluster->room());
}

bool Member::due() { return cluster->load() < slots() || cluster->own() <= depth() / 2; }

const aws::Failure* Member::trouble() const {
  if (const aws::Failure* failure = cluster->trouble()) return failure;
  const ClusterFacts& facts = cluster->facts;
  for (const aws::Failure* failure :
       {lease.refusal(), facts.description.trouble(), facts.active_steps.trouble()}) {
    // Any other refusal is most likely of a cluster that has just ended.
    if (failure != nullptr && (!failure->refused() || failure->denied())) return failure;
  }
  return nullptr;
}

void Member::tend(bool needed, bool more) {
  const Instant now = cluster->facts.emr.now();
  if (cluster->ending()) role = Role::ended;
  if (!lease.held() || role == Role::newborn) {
    held_since_.reset();
  } else if (!held_since_) {
    held_since_ = now;
  }
  if (role == Role::ended) return;
  if (role == Role::unwanted && held_since_) shut_down();
  if (role != Role::usable) {
    lease.tick(!closed_ || role == Role::unwanted);
    return;
  }

  if (held_since_ && now > *held_since_ + kLongestTenure) lease.yield(kOthersTurn);
  const bool lingering = last_used_ && now < *last_used_ + kLinger;
  const bool soon_due =
      held_since_ && more &&
      cluster->own() - depth() / 2.0 <= cluster->watch.pace(slots()) * kSecondsOfWork / 2 + 1;
  lease.tick(!closed_ && (needed || (held_since_ && (lingering || soon_due))));
}

void Member::shut_down() {
  ClusterFacts& facts = cluster->facts;
  if (const auto result = termination_.take()) {
    const auto* failure = std::get_if<aws::Failure>(&*result);
    if (failure == nullptr) {
      role = Role::ended;
      return;
    }
    terminate_at_ = facts.emr.now() + back_off(++failed_terminations_);
    if (failure->refused()) spared_ = failure->describe();
  }
  const auto* steps = facts.active_steps.since(*held_since_);
  if (steps != nullptr && !steps->items.empty()) spared_ = "it has steps";
  if (!spared_.empty()) {
    role = Role::usable;
  } else if (steps != nullptr && !termination_.busy() && facts.emr.now() >= terminate_at_) {
    facts.emr.terminate(facts.id, lease.until(), termination_.expect());
  }
}

}  // namespace holdfast::emr
