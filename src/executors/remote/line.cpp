#include "executors/remote/line.h"

#include <algorithm>
#include <utility>

namespace holdfast {
namespace {

// EMR takes 10,240 characters for a step, and each token is among them.
constexpr int kLargestPack = 200;

bool are_alike(const Ticket& one, const Ticket& other) {
  return one.action == other.action && one.resources == other.resources && one.store == other.store;
}

bool joins(const Ticket& next, const Ticket& first, std::size_t size) {
  return std::cmp_less(size, std::min(first.pack, kLargestPack)) && are_alike(next, first);
}

}  // namespace

Strings tokens_of(const Pack& pack) {
  Strings tokens;
  for (const Passenger& passenger : pack) tokens.push_back(passenger.token());
  return tokens;
}

void Line::add(const Ticket& ticket, std::uint64_t puts) {
  enter({ticket, {ticket.rank, ++added_}, puts});
}

void Line::abandon(const Token& token) {
  if (const auto found = transit_.find(token); found != transit_.end())
    found->second.abandoned = true;
}

void Line::forget(const Token& token) {
  const auto found = transit_.find(token);
  if (found == transit_.end()) {
    remove(token);
  } else if (found->second.abandoned) {
    found->second.wanted = false;
  } else {
    transit_.erase(found);
  }
}

void Line::put_back(std::vector<Pack> packs) {
  for (Pack& pack : packs) {
    for (Passenger& passenger : pack) {
      if (const auto fate = arrive(passenger.token()); fate && fate->wanted)
        enter(std::move(passenger));
    }
  }
}

void Line::doubt(std::vector<Pack>& packs, const std::string& why) {
  for (Pack& pack : packs) {
    for (Passenger& passenger : pack) {
      passenger.doubtful = true;
      reports_.push_back({passenger.token(), news::Unknown{why}});
    }
  }
}

std::optional<Line::Fate> Line::arrive(const Token& token) {
  const auto entry = transit_.extract(token);
  return entry ? std::optional{entry.mapped()} : std::nullopt;
}

void Line::enter(Passenger passenger) {
  const auto place = places_[passenger.token()] = passenger.place;
  waiting_[place] = {std::move(passenger)};
}

void Line::remove(const Token& token) {
  if (const auto place = places_.extract(token)) waiting_.erase(place.mapped());
}

std::size_t Line::packs() const {
  std::size_t count = 0;
  std::size_t size = 0;
  const Ticket* first = nullptr;
  for (const auto& [place, waiting] : waiting_) {
    if (waiting.passenger.puts > stored_) break;
    if (first == nullptr || !joins(waiting.passenger.ticket, *first, size)) {
      first = &waiting.passenger.ticket;
      size = 0;
      ++count;
    }
    ++size;
  }
  return count;
}

std::vector<Pack> Line::take(std::size_t most, bool alike) {
  std::vector<Pack> taken;
  while (!waiting_.empty() && waiting_.begin()->second.passenger.puts <= stored_) {
    if (taken.empty() || !joins(front(), taken.back().front().ticket, taken.back().size())) {
      if (taken.size() == most ||
          (alike && !taken.empty() && !are_alike(front(), taken[0][0].ticket)))
        break;
      taken.emplace_back();
    }
    taken.back().push_back(waiting_.begin()->second.passenger);
    remove(taken.back().back().token());
    expect(taken.back().back().token());
  }
  return taken;
}

void Line::tell(const News& news) {
  if (const auto* held = std::get_if<news::Held>(&news)) {
    const bool changed = std::exchange(last_told_, *held) != *held;
    for (auto& [place, waiting] : waiting_) {
      if (!std::exchange(waiting.told, true) || changed)
        reports_.push_back({waiting.passenger.token(), news});
    }
    return;
  }
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const Passenger& passenger = (next++)->second.passenger;
    // This has the engine fence it, and issue it again.
    const bool fence = passenger.doubtful && std::holds_alternative<news::Deferred>(news);
    reports_.push_back({passenger.token(), fence ? news::Ended{.blameless = true} : news});
    remove(reports_.back().token);
  }
}

}  // namespace holdfast
