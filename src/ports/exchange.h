#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ports/records.h"

// What a leader and a worker tell each other through the job store, as base/fields.h. This is part
// of the store's format.
namespace holdfast {

// "<ledger>-<run>": names a run's parameters in the store, and starts each of its tokens.
std::string run_prefix(std::string_view ledger, RunId run);
Token make_token(std::string_view ledger, RunId run, std::uint64_t random);
// The run that a name in the store belongs to; nothing if it is another ledger's.
std::optional<RunId> run_of(std::string_view ledger, std::string_view name);

// What to run.
struct Body {
  int version = 0;
  std::string directory;
  Strings command;
  // NAME=VALUE sets a variable; NAME alone unsets it.
  Strings variables;
  // The name of the run's parameters in the store.
  std::string params;
  Strings outputs;
  std::optional<Duration> timeout;

  [[nodiscard]] std::string encode() const;
  static std::optional<Body> decode(std::string_view bytes);
};

// Why the worker stopped a job. A stopped job is no success, whatever its exit code.
enum class Stop : std::uint8_t { none, timeout, request, unfinished_output };
constexpr auto names(Stop /*unused*/) {
  return std::array{"none", "timeout", "request", "unfinished-output"};
}

struct OutputState {
  enum class Kind : std::uint8_t { missing, file, directory };

  std::string path;
  Kind kind = Kind::missing;
  std::int64_t size = 0;
};
constexpr auto names(OutputState::Kind /*unused*/) {
  return std::array{"missing", "file", "directory"};
}

// How it went. Written once, after the job's last process has ended.
struct Receipt {
  Token token;
  int version = 0;
  std::string owner;
  // One of these two is set.
  std::optional<int> exit_code;
  std::optional<int> signal;
  Stop stop = Stop::none;
  Time started;
  Time ended;
  std::int64_t peak_memory_kib = 0;
  std::vector<OutputState> outputs;
  Strings warnings;

  [[nodiscard]] std::string encode() const;
  // Nothing if `bytes` are damaged.
  static std::optional<Receipt> decode(std::string_view bytes);
};

}  // namespace holdfast
