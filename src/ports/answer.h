#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>

#include "base/error.h"

namespace holdfast {

// "I don't know": the question could not be put, or got no reply. Never a yes, and never a no.
struct Doubt {
  enum class Kind : std::uint8_t {
    // Somebody must mend something.
    fault,
    // It is likely to pass by itself.
    outage,
    // The question is on its way. Ask again after the next event.
    pending,
  };

  std::string why;
  // The errno behind it, or 0.
  int cause = 0;
  Kind kind = Kind::fault;

  static Doubt pending() { return {.kind = Kind::pending}; }
  [[nodiscard]] bool is_pending() const { return kind == Kind::pending; }
};

template <typename T>
using Answer = std::variant<T, Doubt>;

// For a caller that cannot go on without the answer: doubt is an Error.
template <typename T>
T certain(Answer<T> answer) {
  if (const auto* doubt = std::get_if<Doubt>(&answer)) {
    throw Error{Exit::broken, doubt->why, doubt->cause};
  }
  return std::get<T>(std::move(answer));
}

}  // namespace holdfast
