#include "executors/remote/line.h"

#include <algorithm>
#include <utility>

namespace holdfast {
namespace {

// EMR takes 10,240 characters for a step, and each token is among them.
constexpr std::size_t kLargestPack = 200;

bool joins(const Passenger& next, const Passenger& first, std::size_t size) {
  return next.kind == first.kind && size < first.pack;
}

}  // namespace

Strings tokens_of(const Pack& pack) {
  Strings tokens;
  for (const Passenger& passenger : pack) tokens.push_back(passenger.token);
  return tokens;
}

void Line::add(const Ticket& ticket) {
  put_back({ticket.token,
            {ticket.rank, ++added_},
            ticket.kind,
            std::min(static_cast<std::size_t>(ticket.pack), kLargestPack)});
}

void Line::put_back(Passenger passenger) {
  const auto place = places_[passenger.token] = passenger.place;
  waiting_[place] = {std::move(passenger)};
}

bool Line::remove(const Token& token) {
  const auto place = places_.extract(token);
  return place && waiting_.erase(place.mapped()) > 0;
}

std::size_t Line::packs() const {
  std::size_t count = 0;
  std::size_t size = 0;
  const Passenger* first = nullptr;
  for (const auto& [place, waiting] : waiting_) {
    if (first == nullptr || !joins(waiting.passenger, *first, size)) {
      first = &waiting.passenger;
      size = 0;
      ++count;
    }
    ++size;
  }
  return count;
}

std::vector<Pack> Line::take(std::size_t most) {
  std::vector<Pack> taken;
  while (!waiting_.empty()) {
    const Passenger& next = waiting_.begin()->second.passenger;
    if (taken.empty() || !joins(next, taken.back().front(), taken.back().size())) {
      if (taken.size() == most) break;
      taken.emplace_back();
    }
    taken.back().push_back(next);
    remove(taken.back().back().token);
  }
  return taken;
}

void Line::tell(const News& news) {
  if (const auto* held = std::get_if<news::Held>(&news)) {
    const bool changed = std::exchange(last_told_, *held) != *held;
    for (auto& [place, waiting] : waiting_) {
      if (!std::exchange(waiting.told, true) || changed)
        reports_.push_back({waiting.passenger.token, news});
    }
    return;
  }
  const auto* rejected = std::get_if<news::Rejected>(&news);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const Passenger passenger = (next++)->second.passenger;
    if (passenger.doubtful && std::holds_alternative<news::Deferred>(news)) continue;
    remove(passenger.token);
    // This has the engine fence it before it tries again.
    const bool fence = passenger.doubtful && rejected != nullptr;
    reports_.push_back(
        {passenger.token,
         fence ? news::Ended{.failure = Failure{Reason::lost, rejected->why}} : news});
  }
}

}  // namespace holdfast
