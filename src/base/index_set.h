#pragma once

#include <cstddef>
#include <map>

namespace holdfast {

// A set of numbers that takes one entry for each unbroken stretch of them.
class IndexSet {
 public:
  IndexSet() = default;
  // From 0 up to, but not including, `size`.
  explicit IndexSet(std::size_t size);

  [[nodiscard]] bool empty() const { return begins_.empty(); }
  [[nodiscard]] bool contains(std::size_t index) const;
  // Only if it is not empty.
  [[nodiscard]] std::size_t front() const { return begins_.begin()->second; }

  // It must not be there yet.
  void insert(std::size_t index);
  // False if it was not there.
  bool erase(std::size_t index);
  // Takes out the least. Only if it is not empty.
  std::size_t pop();

 private:
  // The beginning of each stretch, by its end.
  std::map<std::size_t, std::size_t> begins_;
};

}  // namespace holdfast
