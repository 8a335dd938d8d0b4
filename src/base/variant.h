#pragma once

#include <utility>
#include <variant>

namespace holdfast {

// Calls the case that takes what `value` holds. A missing case does not compile.
template <typename Variant, typename... Cases>
decltype(auto) match(Variant&& value, Cases... cases) {
  struct All : Cases... {
    using Cases::operator()...;
  };
  return std::visit(All{std::move(cases)...}, std::forward<Variant>(value));
}

}  // namespace holdfast
