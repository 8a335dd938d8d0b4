#include "executors/emr/tenancy.h"

#include <set>

namespace holdfast::emr {
namespace {

constexpr Duration kAfterRefusal = 30s;
constexpr Duration kLingerTime = 5s;
// More than this end at about the same time only where steps are quick to end.
constexpr int kMostLingering = 16;
// So that a run's cancels share a call.
constexpr Duration kCancelDelay = 200ms;

}  // namespace

void Tenancy::tick() {
  if (recount_since_ && facts.active_steps.since(*recount_since_) != nullptr)
    recount_since_.reset();
  if (describe_since_ && (facts.description.since(*describe_since_) != nullptr ||
                          facts.description.trouble() != nullptr)) {
    describe_since_.reset();
  }
  watch.tick();
  if (const auto* listing = facts.active_steps.last();
      listing != nullptr && listing->asked > counted_) {
    count_foreign(*listing);
  }
  cancel_steps();
}

void Tenancy::count_foreign(const aws::Listing<aws::Step>& listing) {
  // Steps that are on their way may or may not be in it.
  if (sending_ > 0) return;
  counted_ = listing.asked;
  std::erase_if(abandoned_,
                [&](const auto& entry) { return !watch.steps().contains(entry.first); });
  std::set<std::string_view> retired;
  for (const auto& [when, step] : watch.retired()) retired.insert(step);
  foreign_ = static_cast<int>(std::ranges::count_if(listing.items, [&](const aws::Step& step) {
    return !watch.steps().contains(step.id) && !retired.contains(step.id);
  }));
}

void Tenancy::sent(const aws::Failure* failure) {
  const int count = std::exchange(sending_, 0);
  const Instant now = facts.emr.now();
  failure_.reset();
  if (failure == nullptr) {
    refusals_ = outages_ = 0;
  } else if (aws::says_full(*failure)) {
    // The refusal of many steps leaves open whether there is room for a few.
    if (count > 1 && refusals_++ == 0) recount_since_ = now;
    foreign_ = aws::kMostActiveSteps - own();
    counted_ = now;
  } else if (aws::says_ending(*failure)) {
    ending_ = true;
    facts.description.since(now);
  } else if (failure->kind == aws::Failure::Kind::outage) {
    failure_ = *failure;
    resume_at_ = now + back_off(++outages_);
  } else if (failure->refused()) {
    failure_ = *failure;
    describe_since_ = now;
    resume_at_ = now + kAfterRefusal;
  }
}

bool Tenancy::ending() {
  const aws::Cluster* described = facts.description.last();
  return ending_ || (described != nullptr && described->ending());
}

int Tenancy::lingering() const {
  const auto& retired = watch.retired();
  const auto recent = std::ranges::upper_bound(retired, facts.emr.now() - kLingerTime, {},
                                               &StepWatch::Retired::when);
  return std::min(kMostLingering, static_cast<int>(retired.end() - recent));
}

bool Tenancy::receptive() const {
  return sending_ == 0 && !recount_since_ && facts.emr.now() >= resume_at_;
}

const aws::Failure* Tenancy::trouble() const {
  if (recount_since_) return facts.active_steps.trouble();
  // A refusal may only mean that the cluster is shutting down, which its description will show.
  const bool current =
      failure_ && !describe_since_ && (!failure_->refused() || facts.emr.now() < resume_at_);
  return current ? &*failure_ : nullptr;
}

void Tenancy::abandon(const Token& token) {
  const auto [step, sharing] = watch.step_of(token);
  if (step.empty() || sharing == 0 || ++abandoned_[step] < sharing) return;
  abandoned_.erase(step);
  if (to_cancel_.empty()) cancel_at_ = facts.emr.now() + kCancelDelay;
  to_cancel_.push_back(step);
}

// This only saves the cluster some time, since the attempts are fenced. So a refusal is the end of
// it.
void Tenancy::cancel_steps() {
  if (const auto result = cancel_.take()) {
    const auto* failure = std::get_if<aws::Failure>(&*result);
    if (failure != nullptr && !failure->refused()) {
      cancel_at_ = facts.emr.now() + back_off(++cancel_failures_);
    } else {
      cancel_failures_ = 0;
      to_cancel_.erase(to_cancel_.begin(),
                       to_cancel_.begin() + static_cast<std::ptrdiff_t>(being_cancelled_));
    }
  }
  if (to_cancel_.empty() || cancel_.busy() || facts.emr.now() < cancel_at_) return;
  Strings batch = to_cancel_;
  batch.resize(being_cancelled_ = std::min<std::size_t>(batch.size(), aws::kMostActiveSteps));
  facts.emr.cancel_steps(facts.id, batch, cancel_.expect());
}

std::shared_ptr<Tenancy> Tenancies::get(const std::string& id) {
  std::shared_ptr<Tenancy>& cluster = all_[id];
  if (!cluster) cluster = std::make_shared<Tenancy>(emr_, id, poll_interval_, reports_);
  return cluster;
}

void Tenancies::tick() {
  for (const auto& [id, cluster] : all_) cluster->tick();
  std::erase_if(all_, [](const auto& entry) {
    const auto& cluster = entry.second;
    return cluster.use_count() == 1 && cluster->idle();
  });
}

}  // namespace holdfast::emr
