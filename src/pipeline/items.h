#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/definition.h"

namespace holdfast {

// The items of one action, in order and each once. An item is never empty, but for the single job
// of an action without for_each. A range takes no memory.
class Items {
 public:
  // The single job of an action without for_each.
  Items() = default;

  // A list or a range. Throws a Mistake.
  static Items declared(const ForEach& each, const Params& params);
  // One item for each line that is not blank, without the blanks around it. Throws a usage error
  // that names the line in `path`.
  static Items from_lines(std::string_view text, std::string_view path);
  // Only those that are among `wanted`.
  [[nodiscard]] Items among(const Strings& wanted) const;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string at(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> find(std::string_view item) const;
  // Tells all the items and their order, including any that among() left out.
  [[nodiscard]] std::int64_t digest() const;
  // How many were left out because they came twice.
  [[nodiscard]] std::size_t repeats() const { return repeats_; }

 private:
  enum class Kind : std::uint8_t { single, range, list };

  explicit Items(Strings list);
  void sort_index();

  Kind kind_ = Kind::single;
  std::size_t size_ = 1;
  std::size_t repeats_ = 0;
  std::int64_t first_ = 0;
  std::size_t width_ = 0;
  std::optional<std::int64_t> digest_of_all_;
  Strings list_;
  // (hash, position in list_), sorted.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> index_;
};

}  // namespace holdfast
