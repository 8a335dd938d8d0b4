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

// What the store holds for an attempt, under its token, in the order in which they must be removed:
// with its body gone, an attempt cannot start even if it has no claim. A `stop` asks a remote
// worker to stop it, and a `pulse` changes while one that its scheduler has given up is still doing
// so. `params`, `message` and `summary` are for a whole run, and a `manifest` for a Slurm job.
// `values` is the $HOLDFAST_OUTPUT of a local job. A `file` is named after its content.
enum class Part : std::uint8_t {
  body,
  claim,
  receipt,
  stop,
  pulse,
  params,
  message,
  summary,
  manifest,
  values,
  log,
  file
};
constexpr auto names(Part /*unused*/) {
  return std::array{"body",    "claim",   "receipt",  "stop",   "pulse", "params",
                    "message", "summary", "manifest", "values", "log",   "file"};
}

// The owner that a leader claims an attempt as, so that no worker ever can.
inline constexpr std::string_view kFence = "fence";

// A store's identity is the owner of a claim on this name, which the first leader to come makes up.
// It tells a store that was wiped, or is not mounted, from one in which a claim was never made.
inline const std::string kStoreIdentity = "store";

// How far a store that writes in the background has got.
struct StoreProgress {
  // How many puts there have been, and how many from the first are all stored.
  std::uint64_t puts = 0;
  std::uint64_t stored = 0;
  std::size_t waiting_bytes = 0;
  // Why some change keeps failing; empty if none does.
  std::string trouble;
  // Whether flush() would have to wait, and might yet succeed.
  bool flushing = false;
};

// Where leaders and workers meet. What one side writes may take a while to show on the other.
//
// A store across a network makes no leader wait. It writes in the background, in order for each
// name. It answers a question from a read that began at or after `since`, and until it has one it
// says that the answer is pending.
class JobStore {
 public:
  virtual ~JobStore() = default;

  // Makes the store if need be. Throws an Error if it cannot be written, or is of a newer format.
  virtual void prepare() = 0;
  // Readers see all of it or nothing. Throws an Error if the store cannot be written.
  virtual void put(Part part, const std::string& name, std::string_view bytes) = 0;
  [[nodiscard]] virtual StoreProgress progress() const { return {}; }
  // Nothing means that the store said "absent".
  virtual Answer<std::optional<std::string>> get(Part part, const std::string& name,
                                                 Instant since) = 0;
  // Claims the attempt unless it is claimed, and gives the claim's owner. Atomic, and never lags.
  virtual Answer<std::string> claim(const Token& token, std::string_view owner, Instant since) = 0;
  // True if it is gone, or will be before anything of its name that is removed later.
  virtual bool remove(Part part, const std::string& name) = 0;

  // These three wait for the store, and throw an Error if it fails.
  virtual Strings list(Part part) = 0;
  // Up to `most` bytes from `offset`, or the last `most` with no offset. Empty if there is no log.
  virtual std::string read_log(const Token& token, std::optional<std::int64_t> offset,
                               std::size_t most) = 0;
  // Finishes what was put and removed.
  virtual void flush() {}

  // What a worker needs to find this store.
  [[nodiscard]] virtual const std::string& location() const = 0;
};

}  // namespace holdfast
