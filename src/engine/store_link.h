#pragma once

#include <optional>
#include <string>

#include "ports/machine.h"

namespace holdfast {

// See kStoreIdentity.
Answer<std::string> store_identity(JobStore& store, Machine& machine, Instant since);

// One run's way to one job store. No attempt is issued before the store has said who it is.
class StoreLink {
 public:
  explicit StoreLink(JobStore& store) : store_(store) {}

  // False while the answer is on its way, or the store is out. Throws an Error if it needs mending.
  bool open(Machine& machine);

  [[nodiscard]] bool is_open() const { return identity_.has_value(); }
  [[nodiscard]] const std::string& identity() const { return identity_.value(); }
  // Empty unless the store is out.
  [[nodiscard]] const Wait& wait() const { return wait_; }

 private:
  JobStore& store_;
  std::optional<Instant> since_;
  std::optional<std::string> identity_;
  Wait wait_;
};

}  // namespace holdfast
