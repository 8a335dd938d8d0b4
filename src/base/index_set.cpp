#include "base/index_set.h"

#include <utility>

namespace holdfast {

IndexSet::IndexSet(std::size_t size) {
  if (size > 0) begins_[size] = 0;
}

bool IndexSet::contains(std::size_t index) const {
  const auto stretch = begins_.upper_bound(index);
  return stretch != begins_.end() && stretch->second <= index;
}

void IndexSet::insert(std::size_t index) {
  const auto before = begins_.extract(index);
  const std::size_t begin = before ? before.mapped() : index;
  const auto next = begins_.upper_bound(index);
  if (next != begins_.end() && next->second == index + 1) {
    next->second = begin;
  } else {
    begins_.emplace_hint(next, index + 1, begin);
  }
}

bool IndexSet::erase(std::size_t index) {
  const auto stretch = begins_.upper_bound(index);
  if (stretch == begins_.end() || stretch->second > index) return false;
  const std::size_t begin = std::exchange(stretch->second, index + 1);
  if (begin < index) begins_.emplace_hint(stretch, index, begin);
  if (stretch->second == stretch->first) begins_.erase(stretch);
  return true;
}

std::size_t IndexSet::pop() {
  const std::size_t index = front();
  erase(index);
  return index;
}

}  // namespace holdfast
