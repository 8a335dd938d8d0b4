#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "ports/answer.h"
#include "ports/records.h"

namespace holdfast {

// What the store holds for an attempt, under its token; `params` is for a whole run. In the order
// in which they must be removed: with its body gone, an attempt cannot start even if it has no
// claim.
enum class Part : std::uint8_t { body, claim, receipt, params, log };
constexpr auto names(Part /*unused*/) {
  return std::array{"body", "claim", "receipt", "params", "log"};
}

// The owner that a leader claims an attempt as, so that no worker ever can.
inline constexpr std::string_view kFence = "fence";

// A store's identity is the owner of a claim on this name, which the first leader to come makes up.
// It tells a store that was wiped, or is not mounted, from one in which a claim was never made.
inline const std::string kStoreIdentity = "store";

// Where leaders and workers meet. What one side writes may take a while to show on the other.
class JobStore {
 public:
  virtual ~JobStore() = default;

  // Makes the store if need be. Throws an Error if it cannot be written, or is of a newer format.
  virtual void prepare() = 0;
  // Readers see all of it or nothing. Throws an Error if the store cannot be written.
  virtual void put(Part part, const std::string& name, std::string_view bytes) = 0;
  // Nothing means that the store said "absent".
  virtual Answer<std::optional<std::string>> get(Part part, const std::string& name) = 0;
  // Claims the attempt unless it is claimed, and gives the claim's owner. Atomic, and never lags.
  virtual Answer<std::string> claim(const Token& token, std::string_view owner) = 0;
  // True if it is gone.
  virtual bool remove(Part part, const std::string& name) = 0;
  // Throws an Error if the store cannot be read.
  virtual Strings list(Part part) = 0;

  // What a worker needs to find this store.
  [[nodiscard]] virtual const std::string& location() const = 0;
};

}  // namespace holdfast
