#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/text.h"
#include "base/time.h"
#include "pipeline/plan.h"

// What the ledger keeps. The names of the enums are part of its format, and of `--json`.
namespace holdfast {

using RunId = std::int64_t;
using RecipeId = std::int64_t;
// Names one leader for ever, so it is also the epoch that fences its writes. 0 is nobody. A run
// whose leader was taken for dead has the negative of its id.
using LeaderId = std::int64_t;
// Names one attempt among all ledgers.
using Token = std::string;

// A point in the history of one ledger. A later one is never less, whatever the clock does.
using Moment = std::int64_t;

enum class RunState : std::uint8_t {
  queued,
  running,
  interrupted,
  cancelling,
  succeeded,
  failed,
  cancelled,
};
constexpr auto names(RunState /*unused*/) {
  return std::array{"queued",    "running", "interrupted", "cancelling",
                    "succeeded", "failed",  "cancelled"};
}
constexpr bool has_ended(RunState state) { return state >= RunState::succeeded; }

enum class JobState : std::uint8_t {
  waiting,
  deferred,
  submitted,
  running,
  verifying,
  unknown,
  succeeded,
  failed,
  skipped,
  cancelled,
};
constexpr auto names(JobState /*unused*/) {
  return std::array{"waiting", "deferred",  "submitted", "running", "verifying",
                    "unknown", "succeeded", "failed",    "skipped", "cancelled"};
}
constexpr bool has_ended(JobState state) { return state >= JobState::succeeded; }

enum class Reason : std::uint8_t {
  exit,
  signal,
  timeout,
  out_of_memory,
  missing_output,
  rejected,
  lost,
  partition,
};
constexpr auto names(Reason /*unused*/) {
  return std::array{"exit",           "signal",   "timeout", "out-of-memory",
                    "missing-output", "rejected", "lost",    "partition"};
}

// What something waits for, in words; empty if nothing.
struct Wait {
  std::string what;
  std::optional<Time> until;

  bool operator==(const Wait&) const = default;
};

// What a job waits for if only that host can see it.
inline std::string word_from(const std::string& host) {
  return fmt::format("word from {}, where it was started", host);
}

struct Leader {
  LeaderId id = 0;
  std::string host;
  int pid = 0;

  [[nodiscard]] std::string describe() const { return fmt::format("pid {} on {}", pid, host); }
};

// What runs are made from. Many runs share one.
struct Recipe {
  // The pipeline file's absolute path.
  std::string file;
  Strings targets;
  // See pipeline/stored_plan.h.
  std::string plan;
  // Whether the plan has any executor but the local one.
  bool remote = false;
};

// The options that stay with a run. One that is not set takes its default.
struct RunOptions {
  std::optional<std::string> job_store;
  std::optional<std::string> lock_dir;
  std::optional<std::string> lock_file_prefix;
  std::optional<int> slots;
  std::optional<bool> keep_going;
  // The action of a `resume --from` that has yet to take effect.
  std::optional<std::string> from;

  bool operator==(const RunOptions&) const = default;

  // Takes from `other` what is not set here.
  void fill_from(const RunOptions& other) {
    if (!job_store) job_store = other.job_store;
    if (!lock_dir) lock_dir = other.lock_dir;
    if (!lock_file_prefix) lock_file_prefix = other.lock_file_prefix;
    if (!slots) slots = other.slots;
    if (!keep_going) keep_going = other.keep_going;
  }
};

// A place in line. The lesser goes first.
struct Rank {
  std::int64_t negated_priority = 0;
  RunId run = 0;

  auto operator<=>(const Rank&) const = default;
};

// The state that users see: a run whose leader died is interrupted, whatever was stored last.
constexpr RunState effective_state(RunState stored, bool leader_died) {
  return leader_died && stored <= RunState::running ? RunState::interrupted : stored;
}

struct Run {
  // 0 until the ledger has it.
  RunId id = 0;
  RunState stored_state = RunState::queued;
  RecipeId recipe = 0;
  // These two are the recipe's.
  std::string file;
  Strings targets;
  Params params;
  std::optional<std::string> key;
  // The message that an intake made it from, if any.
  std::string message;
  // The message could not be used, and the run is only a record of that.
  bool refused = false;
  int priority = 0;
  RunOptions options;
  std::int64_t user = 0;
  // Whether `serve` is the one to lead it.
  bool served = false;
  bool assume_dead = false;
  // Set once its own jobs have ended, if it has hooks for that. They cannot change it.
  std::optional<Ending> ending;
  Leader leader;
  // As of when the run was read.
  bool leader_alive = false;
  // The lock files of its leaders so far, which their workers may still hold.
  Strings lock_files;
  Wait wait;
  Time created;
  std::optional<Time> started;
  std::optional<Time> resumed;
  std::optional<Time> ended;

  [[nodiscard]] RunState state() const {
    return effective_state(stored_state, leader.id != 0 && !leader_alive);
  }
  [[nodiscard]] Rank rank() const { return {-std::int64_t{priority}, id}; }
};

// What a key stands for. It outlives its run.
struct KeyUse {
  std::string key;
  RunId run = 0;
  // Hashes of the file's name, the targets and the parameters: as given, and with their defaults.
  std::int64_t given = 0;
  std::int64_t resolved = 0;
  // How the run ended, once `gc` has deleted it.
  std::optional<RunState> ended_as;
};

struct JobKey {
  RunId run = 0;
  std::string action;
  // Empty without for_each.
  std::string item;

  auto operator<=>(const JobKey&) const = default;
};

struct Failure {
  Reason reason = Reason::exit;
  std::string message;
};

// A job has a record from when it is first issued, or reused.
struct Job {
  JobKey key;
  JobState state = JobState::waiting;
  int version = 0;
  int attempts = 0;
  // The attempts that count against `retries`.
  int failures = 0;
  int deferrals = 0;
  // Launches in a row that never started.
  int false_starts = 0;
  // Which of its action's sizes of memory it gets.
  int memory_step = 0;
  // Its open attempt is to be followed by another, however it ends.
  bool redo = false;
  // The run whose result stands in for it, if it was skipped for that.
  std::optional<RunId> reused_from;
  // Set only in reports.
  bool hook = false;
  // What it passes on, once it has succeeded or been reused.
  Params values;
  Wait wait;
  // These are of its last attempt.
  std::optional<Failure> failure;
  std::optional<int> exit_code;
  Strings warnings;
  std::optional<Time> started;
  std::optional<Time> ended;
};

// A withdrawn attempt never started, and now never can. It costs its job nothing.
enum class Outcome : std::uint8_t { succeeded, failed, cancelled, withdrawn };
constexpr auto names(Outcome /*unused*/) {
  return std::array{"succeeded", "failed", "cancelled", "withdrawn"};
}

struct Verdict {
  Outcome outcome = Outcome::withdrawn;
  std::optional<Failure> failure;
  Strings warnings;
  // The rest comes from the receipt, if there was one.
  std::optional<int> exit_code;
  std::optional<Time> ended;
  std::int64_t peak_memory_kib = 0;
  // These two are of a success, and are kept with its Result.
  std::int64_t outputs = 0;
  Params values;
};

// Hashes of what a job is. They are part of the ledger's format.
struct Basis {
  // Where it leaves its mark: its outputs or, with none, its parameters.
  std::int64_t place = 0;
  std::int64_t definition = 0;
  std::int64_t params = 0;
};

// Something about an action as a whole, kept among its results under no item, so that a change to
// it has its Moment.
struct Fact {
  std::int64_t place = 0;
  std::int64_t hash = 0;
  // If nothing was known, it is taken to have been so always.
  bool always = false;
};

// How the last attempt that an action had for one item and place ended, in whichever run.
struct Result {
  RunId run = 0;
  bool good = false;
  Basis basis;
  Moment began = 0;
  Moment ended = 0;
  // The sum of each output's fingerprint().
  std::int64_t outputs = 0;
  Params values;
};

// The host and state directory that an attempt was issued from. Only there can a local job be seen.
struct Origin {
  std::int64_t home = 0;
  std::string host;
  // The default job store there.
  std::string store;
};

struct Attempt {
  JobKey job;
  int version = 0;
  // 1 for the job's first attempt. A withdrawn attempt leaves its number to the next.
  int number = 0;
  Token token;
  std::string executor;
  // Where it was issued: ExecutorSpec::site(), or the boot of this machine.
  std::string site;
  // The identity of the job store that it was issued in.
  std::string store;
  Time issued;
  Basis basis;
  std::optional<Time> started;
  Origin origin;
  // Whether a leader has yet to close it. An open attempt with a verdict was reopened by `resume`,
  // which looks once more for its receipt.
  bool open = true;
  std::optional<Verdict> verdict;

  // Nothing for the local one.
  [[nodiscard]] std::optional<ExecutorSpec> executor_spec() const {
    if (executor == kLocalExecutor) return std::nullopt;
    return ExecutorSpec::decode(site);
  }
  // Its run's options, as they find its job store from another host.
  [[nodiscard]] RunOptions seen_from_elsewhere(RunOptions options) const {
    options.fill_from({.job_store = origin.store});
    return options;
  }
};

}  // namespace holdfast
