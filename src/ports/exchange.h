#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "ports/records.h"

// What a leader and a worker tell each other through the job store, as base/fields.h. This is part
// of the store's format.
namespace holdfast {

// "<ledger>-<run>": starts the names of a run's files in the store, and each of its tokens.
std::string run_prefix(std::string_view ledger, RunId run);
// The name of its parameters, message and summary, as put from one home. A copy of a store has its
// identity, so it takes one of these to show that two hosts share it.
std::string run_file_name(std::string_view ledger, RunId run, const Origin& origin);
Token make_token(std::string_view ledger, RunId run, std::uint64_t random);
// The run that a name in the store belongs to, in whichever ledger; nothing if none.
std::optional<RunId> run_of(std::string_view name);

// One of an action's `files`.
struct Shipment {
  // In the job store.
  std::string name;
  bool executable = false;
  // From the job's directory.
  std::string path;
};

// What to run.
struct Body {
  int version = 0;
  // Empty for a new one, which is deleted afterwards.
  std::string directory;
  Strings command;
  // NAME=VALUE sets a variable; NAME alone unsets it.
  Strings variables;
  // For a local worker, the names in the store of the run's parameters and of the message that it
  // came from, and of a hook's summary. For a remote one, which pays for each read, their text.
  std::string params;
  std::string message;
  std::optional<std::string> summary;
  Strings outputs;
  std::optional<Duration> timeout;
  // Set if printing this is all that the command does, so that a worker need not start it.
  std::optional<std::string> says;
  // The rest is for a remote worker. `job` is the same for all attempts of a job, and marks their
  // processes and YARN applications.
  std::int64_t job = 0;
  std::vector<Shipment> files;

  [[nodiscard]] std::string encode() const;
  // Leaves out what only a remote worker reads.
  static std::optional<Body> decode(std::string_view bytes);
};

// Why the worker stopped a job. A stopped job is no success, whatever its exit code.
enum class Stop : std::uint8_t {
  none,
  timeout,
  request,
  unfinished_output,
  unfinished_application
};
constexpr auto names(Stop /*unused*/) {
  return std::array{"none", "timeout", "request", "unfinished-output", "unfinished-application"};
}

struct OutputState {
  // A prefix in S3 is a directory. The local worker leaves S3 to the leader, as `unchecked`.
  enum class Kind : std::uint8_t { missing, file, directory, unchecked };

  std::string path;
  Kind kind = Kind::missing;
  std::int64_t size = 0;
  // An object's ETag with no quotes, or when a file was last modified, in Unix nanoseconds.
  std::string stamp;

  static OutputState of(std::string path, const std::optional<FileInfo>& info) {
    if (!info) return {std::move(path)};
    if (info->directory) return {std::move(path), Kind::directory};
    return {std::move(path), Kind::file, info->size, std::to_string(info->modified_ns)};
  }
};
constexpr auto names(OutputState::Kind /*unused*/) {
  return std::array{"missing", "file", "directory", "unchecked"};
}

// Of $HOLDFAST_OUTPUT. A worker takes one byte more, so that the leader can tell.
inline constexpr std::size_t kMostValueBytes = 64U << 10U;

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
  // What the job wrote to $HOLDFAST_OUTPUT, with 0xff for each NUL.
  std::string values;
  Strings warnings;

  [[nodiscard]] std::string encode() const;
  // Nothing if `bytes` are damaged.
  static std::optional<Receipt> decode(std::string_view bytes);
};

}  // namespace holdfast
