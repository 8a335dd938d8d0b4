#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace holdfast {

// An enum gets names, for people and for stored data, by declaring beside it
//   constexpr auto names(Enum) { return std::array{"first", "second"}; }

template <typename Enum>
std::string name_of(Enum value) {
  return names(value).at(static_cast<std::size_t>(value));
}

template <typename Enum>
std::optional<Enum> from_name(std::string_view name) {
  const auto all = names(Enum{});
  const auto found = std::find(all.begin(), all.end(), name);
  if (found == all.end()) return std::nullopt;
  return static_cast<Enum>(found - all.begin());
}

}  // namespace holdfast
