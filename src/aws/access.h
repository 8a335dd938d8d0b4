#pragma once

#include <string>

#include "aws/gateway.h"

namespace holdfast::aws {

// What came of trying something that holdfast will need.
struct Access {
  // Most often a right, as IAM names it.
  std::string what;
  // Empty if it is there.
  std::string problem;
  // False if trying would do harm.
  bool tried = true;
};

// A `futile` request was made so that it would be refused, though not for want of the right.
template <typename T>
Access access_from(std::string right, const Result<T>& result, bool futile = false) {
  const auto* failure = std::get_if<Failure>(&result);
  const bool allowed = failure == nullptr || (futile && failure->refused() && !failure->denied() &&
                                              failure->code != kNotSetUp);
  return {std::move(right), allowed ? "" : failure->describe()};
}

}  // namespace holdfast::aws
