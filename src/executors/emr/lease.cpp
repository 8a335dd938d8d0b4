#include "executors/emr/lease.h"

#include <charconv>

#include "pipeline/executor_spec.h"

namespace holdfast::emr {
namespace {

constexpr Duration kTagWithin = 5s;
constexpr Duration kPause = 10s;
constexpr Duration kCheckWithin = 20s;
constexpr Duration kTerm = 60s;
// The Date header is cut to whole seconds.
constexpr Duration kDateError = 1s;
constexpr Duration kOldestLook = 2s;
constexpr Duration kTimeForRequest = 2s;
constexpr Duration kExtendAhead = 15s;
// A write that lands as late as the protocol allows must still fall within the term.
constexpr Duration kTimeToSpare = kTagWithin + 2s;

}  // namespace

std::optional<Lock> Lock::parse(std::string_view value) {
  const std::string key{take_until(value, ' ')};
  double seconds = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), seconds);
  if (error != std::errc{} || end != value.end() || !(seconds > 0)) return std::nullopt;
  constexpr double kFarFuture = 1e11;
  return Lock{key, Time{std::chrono::round<Duration>(
                       std::chrono::duration<double>{std::min(seconds, kFarFuture)})}};
}

std::optional<Lock> Lock::on(const aws::Cluster& cluster) {
  auto lock = parse(cluster.tag(kPoolLockTag));
  return lock && lock->expiry > cluster.date ? lock : std::nullopt;
}

std::string Lock::text() const {
  const Duration since_1970 = expiry.time_since_epoch();
  return fmt::format("{} {}.{:06}", key, since_1970 / 1s, (since_1970 % 1s).count());
}

Term Term::from(const std::string& key, Instant asked, Time date) {
  return {Lock{key, date + kTerm}.text(), asked + kTerm - kDateError};
}

void Lease::inherit(Term term) {
  term_ = std::move(term);
  stage_ = Stage::held;
}

bool Lease::held() const {
  return (stage_ == Stage::held || stage_ == Stage::extending) &&
         facts_.emr.now() + kTimeForRequest < term_.until;
}

void Lease::tick(bool wanted) {
  wanted = wanted && obtainable();
  switch (stage_) {
    case Stage::free:
      wanted ? begin() : looking_since_.reset();
      break;
    case Stage::pausing:
      check();
      break;
    case Stage::held:
      keep(wanted);
      break;
    case Stage::tagging:
    case Stage::extending:
    case Stage::releasing:
      await_tag();
      break;
  }
}

const aws::Cluster* Lease::look() {
  const Instant now = facts_.emr.now();
  if (!looking_since_) looking_since_ = std::max(now - kOldestLook / 2, shown_from_);
  const aws::Cluster* cluster = facts_.description.since(*looking_since_);
  if (cluster == nullptr) return nullptr;
  looking_since_.reset();
  return now - cluster->asked < kTagWithin && cluster->date ? cluster : nullptr;
}

void Lease::begin() {
  const aws::Cluster* cluster = look();
  if (cluster == nullptr) return;
  const auto lock = Lock::on(*cluster);
  rival_ = lock ? lock->key : "";
  if (lock || cluster->ending()) {
    // Even a lock with our own key is waited out: it may have landed late, on top of a rival's.
    give_up(lock ? std::min(lock->expiry - *cluster->date, retry_) : retry_);
    return;
  }
  stage_ = Stage::tagging;
  write_tag(*cluster, kNever);
}

void Lease::write_tag(const aws::Cluster& cluster, Instant deadline) {
  began_ = cluster.asked;
  proposed_ = Term::from(key_, cluster.asked, *cluster.date);
  refusal_.reset();
  facts_.emr.add_tag(facts_.id, kPoolLockTag, proposed_.value,
                     std::min(deadline, began_ + kTagWithin), write_.expect());
}

void Lease::await_tag() {
  const auto result = write_.take();
  if (!result) return;
  const Instant now = facts_.emr.now();
  const auto* failure = std::get_if<aws::Failure>(&*result);
  const bool doubtful = failure != nullptr && failure->kind == aws::Failure::Kind::unknown;
  shown_from_ = now;
  if (stage_ == Stage::releasing) {
    give_up(doubtful ? term_.until - now : 0s);
  } else if (stage_ == Stage::extending) {
    stage_ = Stage::held;
    frozen_ = failure != nullptr;
    if (failure == nullptr) term_ = proposed_;
  } else if (failure == nullptr && now <= began_ + kTagWithin) {
    stage_ = Stage::pausing;
    shown_from_ = now + kPause;
  } else if (failure == nullptr || doubtful) {
    // Our tag may now hide the lease of a rival who has passed its check.
    give_up(kTerm);
  } else {
    if (failure->refused()) refusal_ = *failure;
    give_up(failure->refused() ? retry_ : kTagWithin);
  }
}

void Lease::check() {
  if (facts_.emr.now() > began_ + kCheckWithin) {
    give_up(0s);
    return;
  }
  const aws::Cluster* cluster = facts_.description.since(shown_from_);
  if (cluster == nullptr) return;
  if (cluster->tag(kPoolLockTag) != proposed_.value || cluster->ending()) {
    give_up(0s);
    return;
  }
  stage_ = Stage::held;
  term_ = proposed_;
}

void Lease::keep(bool wanted) {
  const Duration left = term_.until - facts_.emr.now();
  const aws::Cluster* latest = facts_.description.last();
  const bool overwritten = latest != nullptr && latest->asked >= shown_from_ && !frozen_ &&
                           (latest->tag(kPoolLockTag) != term_.value || latest->ending());
  if (left <= 0s || overwritten) {
    give_up(0s);
    return;
  }
  frozen_ = frozen_ || left < kTimeToSpare;
  if (frozen_ || (wanted && left > kExtendAhead)) {
    looking_since_.reset();
    return;
  }
  const aws::Cluster* cluster = look();
  if (cluster == nullptr || cluster->tag(kPoolLockTag) != term_.value) return;
  stage_ = wanted ? Stage::extending : Stage::releasing;
  if (wanted) {
    write_tag(*cluster, term_.until);
  } else {
    facts_.emr.remove_tag(facts_.id, kPoolLockTag, cluster->asked + kTagWithin, write_.expect());
  }
}

void Lease::give_up(Duration stand_back) {
  stage_ = Stage::free;
  frozen_ = false;
  looking_since_.reset();
  not_before_ = std::max(not_before_, facts_.emr.now() + stand_back);
}

}  // namespace holdfast::emr
