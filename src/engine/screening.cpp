#include "engine/screening.h"

#include <algorithm>

namespace holdfast {
namespace {

// They share a transaction, which shuts out other writers.
constexpr std::size_t kMostPerTurn = 8192;
constexpr std::size_t kMostOpen = 32;
constexpr Duration kAskAgainAfter = 1s;

}  // namespace

void Screening::start_turn() {
  open_asked_ = false;
  taken_in_turn_ = 0;
  reuse_.refresh();
}

bool Screening::can_take() const { return schedule_.any_to_screen() && open_.size() < kMostOpen; }

bool Screening::has_work() const {
  return (!open_.empty() && !open_asked_) || (can_take() && taken_in_turn_ < kMostPerTurn);
}

void Screening::screen() {
  const Instant now = services_.machine.now();
  if (!std::exchange(open_asked_, true)) {
    for (auto question = open_.begin(); question != open_.end();) {
      question =
          question->since <= now && decide(*question) ? open_.erase(question) : std::next(question);
    }
  }
  for (; has_work(); ++taken_in_turn_) {
    Question question{schedule_.take_to_screen(), now};
    if (!decide(question)) open_.push_back(std::move(question));
  }
}

bool Screening::decide(Question& question) {
  const auto& [step, index, key] = question.candidate;
  auto answer = reuse_.examine(step, index, key.item, question.since);
  if (const auto* doubt = std::get_if<Doubt>(&answer)) {
    if (!doubt->is_pending()) {
      wait_ = {fmt::format("a look at the outputs of {} ({})", key.action, doubt->why)};
      question.since = services_.machine.now() + kAskAgainAfter;
    }
    return false;
  }
  wait_ = {};
  if (auto& result = std::get<Finding>(answer).result) {
    const Job job{.key = key,
                  .state = JobState::skipped,
                  .reused_from = result->run,
                  .values = std::move(result->values)};
    services_.ledger.jobs().save(job);
    schedule_.finish(step, job);
  } else {
    schedule_.let_through(question.candidate);
  }
  return true;
}

Instant Screening::next_event() const {
  if (can_take()) return {};
  return open_.empty() ? kNever : services_.machine.now() + kAskAgainAfter;
}

}  // namespace holdfast
