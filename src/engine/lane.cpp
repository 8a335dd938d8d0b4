#include "engine/lane.h"

#include <algorithm>
#include <limits>

namespace holdfast {
namespace {

constexpr Duration kFirstThrottleDelay = 500ms;
constexpr Duration kLongestThrottleDelay = 20s;

}  // namespace

Lane::Lane(std::optional<ExecutorSpec> spec, Executor& executor, Machine& machine,
           LaneLimits limits)
    : spec_(std::move(spec)),
      name_(spec_ ? spec_->name : kLocalExecutor),
      executor_(executor),
      machine_(machine),
      limits_(limits),
      window_(executor.appetite()),
      throttle_delay_(kFirstThrottleDelay) {}

bool Lane::has_room() const {
  if (held_for_next_ || used_slots_ >= limits_.slots || active(throttled_)) return false;
  if (active(full_)) return reserved_ < room_seen_;
  return reserved_ + std::ssize(unanswered_) < window_;
}

bool Lane::fits(int cpus) {
  held_for_next_ = !has_room() || used_slots_ + std::min(cpus, limits_.slots) > limits_.slots;
  return !held_for_next_;
}

void Lane::reserve(const Token& token, int cpus) {
  take_seat(token, cpus);
  ++reserved_;
}

void Lane::submit() {
  room_seen_ = std::max(0, room_seen_ - std::exchange(reserved_, 0));
  held_for_next_ = false;
  if (boarding_.empty()) return;
  for (const Ticket& ticket : boarding_) unanswered_.insert(ticket.token);
  executor_.submit(std::exchange(boarding_, {}));
}

void Lane::watch(const Ticket& ticket, const std::string& owner, int cpus) {
  take_seat(ticket.token, cpus);
  executor_.watch(ticket, owner);
}

void Lane::leave(const Token& token, bool still_open) {
  const bool had_seat = free_seat(token);
  if (unanswered_.erase(token) == 0 && had_seat) ++room_seen_;
  still_open ? executor_.let_go(token) : executor_.forget(token);
}

std::vector<Report> Lane::poll() {
  std::vector<Report> reports = executor_.poll();
  for (const auto& [token, said] : reports) {
    if (std::holds_alternative<news::Held>(said)) continue;
    const bool answer = unanswered_.erase(token) > 0;
    if (const auto* refusal = std::get_if<news::Deferred>(&said)) {
      free_seat(token);
      back_off(*refusal);
    } else if (answer && !std::holds_alternative<news::Unknown>(said)) {
      throttle_delay_ = kFirstThrottleDelay;
      if (!active(full_)) window_ = std::min(window_ + 1, executor_.appetite());
    }
    const auto* unknown = std::get_if<news::Unknown>(&said);
    const bool left = std::holds_alternative<news::Ended>(said) ||
                      std::holds_alternative<news::Broken>(said) ||
                      (unknown != nullptr && unknown->idle);
    if (left && free_seat(token)) ++room_seen_;
  }
  return reports;
}

void Lane::back_off(const news::Deferred& refusal) {
  const auto pause = [&](Duration length, std::string what) {
    return Pause{machine_.now() + length, {std::move(what), machine_.time() + length}};
  };
  if (!refusal.throttled) {
    full_ = pause(limits_.requeue_delay, fmt::format("room on {} ({})", name_, refusal.why));
    room_seen_ = 0;
    window_ = 1;
  } else if (!active(throttled_)) {
    const auto half = static_cast<std::uint64_t>(throttle_delay_.count() / 2);
    throttled_ = pause(Duration{half + (machine_.random() % half)},
                       fmt::format("{} to stop throttling ({})", name_, refusal.why));
    throttle_delay_ = std::min(2 * throttle_delay_, kLongestThrottleDelay);
  }
}

Instant Lane::next_event() const {
  Instant next = executor_.next_poll();
  for (const Pause* pause : {&full_, &throttled_}) {
    if (active(*pause)) next = std::min(next, pause->until);
  }
  return next;
}

Wait Lane::hold() const {
  if (active(throttled_)) return throttled_.wait;
  return active(full_) ? full_.wait : Wait{};
}

Duration Lane::store_lag() const { return executor_.remote() ? limits_.job_store_timeout : 0s; }

JobStore& Lane::store(const RunOptions& options) const {
  return machine_.job_store(options, spec_ ? &*spec_ : nullptr);
}

// A job that wants more slots than there are takes them all.
void Lane::take_seat(const Token& token, int cpus) {
  const auto [seat, fresh] = seats_.emplace(token, std::min(cpus, limits_.slots));
  if (fresh) used_slots_ += seat->second;
}

bool Lane::free_seat(const Token& token) {
  const auto seat = seats_.extract(token);
  if (seat) used_slots_ -= seat.mapped();
  return !seat.empty();
}

Lanes::Lanes(Machine& machine, Executor& local, LaneLimits limits)
    : machine_(machine), limits_(limits) {
  lanes_.emplace_back(std::nullopt, local, machine, limits);
  // A remote executor says for itself when it is full.
  limits_.slots = std::numeric_limits<int>::max();
}

std::vector<Lane*> Lanes::of(const Plan& plan) {
  std::vector<Lane*> lanes{&lanes_.front()};
  for (const auto& [name, spec] : plan.executors) lanes.push_back(&of(spec));
  return lanes;
}

Lane& Lanes::of(const Attempt& attempt, const std::vector<Lane*>& planned) {
  if (attempt.executor == kLocalExecutor) return lanes_.front();
  const auto same =
      std::ranges::find(planned, attempt.site, [](Lane* lane) { return lane->executor().site(); });
  return same == planned.end() ? of(attempt.executor_spec().value()) : **same;
}

Lane& Lanes::of(const ExecutorSpec& spec) {
  Lane*& lane = remote_[spec.encode()];
  if (lane == nullptr)
    lane = &lanes_.emplace_back(spec, machine_.open_executor(spec), machine_, limits_);
  return *lane;
}

}  // namespace holdfast
