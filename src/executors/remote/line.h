#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ports/executor.h"

namespace holdfast {

// A ticket in a remote executor's hands.
struct Passenger {
  Ticket ticket;
  std::pair<Rank, std::uint64_t> place;
  std::uint64_t puts = 0;
  // A request for it may have got through, so it can no longer be called "not taken".
  bool doubtful = false;

  [[nodiscard]] const Token& token() const { return ticket.token; }
};

// The attempts that one worker is to run, one after another.
using Pack = std::vector<Passenger>;
Strings tokens_of(const Pack& pack);

// After a lost reply: how often to look for what was sent, and for how long before it is sent
// again. A request that lands later still makes only twins, which lose the claim.
inline constexpr Duration kLookInterval = 2s;
inline constexpr Duration kLongestLook = 15s;
// A remote executor that has anything to do is polled this often.
inline constexpr Duration kRemoteTick = 100ms;

// The attempts of a remote executor that have no known place there: those that wait to be sent, in
// order of rank, and those in transit.
class Line {
 public:
  // What the engine has said of an attempt while it was in transit.
  struct Fate {
    // False once it is forgotten.
    bool wanted = true;
    bool abandoned = false;
  };

  // What is to be said of tickets goes into `reports`.
  explicit Line(std::vector<Report>& reports) : reports_(reports) {}

  // It is not sent before the job store has finished `puts`: see JobStore::progress().
  void add(const Ticket& ticket, std::uint64_t puts = 0);
  void stored(std::uint64_t puts) { stored_ = puts; }
  // An earlier leader's attempt is in transit until it is found.
  void expect(const Token& token) { transit_[token].wanted = true; }
  void abandon(const Token& token);
  // One that was abandoned stays in transit, so that it can be cancelled when it arrives.
  void forget(const Token& token);

  // These four are for packs that were taken, or tokens that are expected.
  void put_back(std::vector<Pack> packs);
  // The reply to their request is lost, and they are unknown for this reason.
  void doubt(std::vector<Pack>& packs, const std::string& why);
  [[nodiscard]] bool in_transit(const Token& token) const { return transit_.contains(token); }
  // Nothing if there is no more to do about it.
  std::optional<Fate> arrive(const Token& token);

  [[nodiscard]] bool idle() const { return empty() && transit_.empty(); }
  // Whether none waits to be sent.
  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  // How many could be taken.
  [[nodiscard]] std::size_t packs() const;
  // Puts in transit up to `most` packs from the front; if `alike`, only those that could be one job
  // array.
  std::vector<Pack> take(std::size_t most, bool alike = false);
  // Only if it is not empty.
  [[nodiscard]] const Ticket& front() const { return waiting_.begin()->second.passenger.ticket; }

  // Says of all that wait to be sent what they wait for, or why none of them will be sent. The
  // latter empties it.
  void tell(const News& news);

 private:
  void enter(Passenger passenger);
  void remove(const Token& token);

  struct Waiting {
    Passenger passenger;
    bool told = false;
  };

  std::vector<Report>& reports_;
  std::uint64_t added_ = 0;
  std::uint64_t stored_ = 0;
  std::map<std::pair<Rank, std::uint64_t>, Waiting> waiting_;
  std::unordered_map<Token, std::pair<Rank, std::uint64_t>> places_;
  std::unordered_map<Token, Fate> transit_;
  news::Held last_told_;
};

}  // namespace holdfast
