#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ports/executor.h"

namespace holdfast {

// A ticket in a remote executor's hands.
struct Passenger {
  Token token;
  std::pair<Rank, std::uint64_t> place;
  std::int64_t kind = 0;
  std::size_t pack = 1;
  // A request for it may have got through, so it can no longer be called "not taken".
  bool doubtful = false;
};

// The attempts that one worker is to run, one after another.
using Pack = std::vector<Passenger>;
Strings tokens_of(const Pack& pack);

// The tickets that a remote executor has yet to send, in order of rank.
class Line {
 public:
  // What is to be said of tickets goes into `reports`.
  explicit Line(std::vector<Report>& reports) : reports_(reports) {}

  void add(const Ticket& ticket);
  void put_back(Passenger passenger);
  // False if it is not in line.
  bool remove(const Token& token);

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  [[nodiscard]] std::size_t packs() const;
  // Up to `most` packs from the front.
  std::vector<Pack> take(std::size_t most);

  // Says of all in line that they wait, or why none of them will be sent. The latter empties it.
  void tell(const News& news);

 private:
  struct Waiting {
    Passenger passenger;
    bool told = false;
  };

  std::vector<Report>& reports_;
  std::uint64_t added_ = 0;
  std::map<std::pair<Rank, std::uint64_t>, Waiting> waiting_;
  std::unordered_map<Token, std::pair<Rank, std::uint64_t>> places_;
  news::Held last_told_;
};

}  // namespace holdfast
