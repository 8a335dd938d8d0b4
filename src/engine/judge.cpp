#include "engine/judge.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/s3_url.h"
#include "engine/values.h"

namespace holdfast {
namespace {

constexpr int kMostFalseStarts = 3;
constexpr Duration kFalseStartDelay = 1s;

std::string ending_of(const Receipt& receipt) {
  if (receipt.exit_code == 128 + SIGPIPE) {
    return "exit code 141: a pipe was closed early, as by `head`, and scripts run with pipefail";
  }
  if (receipt.exit_code) return fmt::format("exit code {}", *receipt.exit_code);
  const int signal = receipt.signal.value_or(0);
  const char* name = sigabbrev_np(signal);
  return name == nullptr ? fmt::format("killed by signal {}", signal)
                         : fmt::format("killed by SIG{}", name);
}

std::optional<Failure> failure_in(const Receipt& receipt) {
  if (receipt.stop == Stop::timeout) {
    return Failure{Reason::timeout, fmt::format("stopped after {}",
                                                format_duration(receipt.ended - receipt.started))};
  }
  if (receipt.stop == Stop::request) return Failure{Reason::signal, "it was told to stop"};
  if (receipt.exit_code != 0) {
    return Failure{receipt.exit_code ? Reason::exit : Reason::signal, ending_of(receipt)};
  }
  if (receipt.stop == Stop::unfinished_output) {
    return Failure{Reason::signal, "it left a background process writing its outputs"};
  }
  if (receipt.stop == Stop::unfinished_application) {
    return Failure{Reason::signal, "it left a YARN application running, which was killed"};
  }
  for (const OutputState& output : receipt.outputs) {
    if (output.kind == OutputState::Kind::missing) {
      return Failure{Reason::missing_output, fmt::format("it did not make {}", output.path)};
    }
  }
  return std::nullopt;
}

Duration doubled(Duration delay, int times) {
  for (; times > 0 && delay > 0s && delay < kLongestDuration; --times) delay *= 2;
  return delay;
}

// `resume` runs again what failed before it, however late that failure comes to light. But a job
// that ended well by all accounts runs again only if the user has been told of that, and one that
// ran out of memory moves up as ever.
bool predates_resume(const Attempt& attempt, const Verdict& verdict, const Run& run,
                     bool reopened) {
  const Reason reason = verdict.failure.value_or(Failure{}).reason;
  if (!reopened && (reason == Reason::partition || reason == Reason::out_of_memory)) return false;
  return run.resumed && attempt.issued <= *run.resumed &&
         verdict.ended.value_or(attempt.issued) <= *run.resumed;
}

std::optional<Duration> charge_failure(Job& job, const Action* action) {
  const Reason reason = job.failure.value_or(Failure{}).reason;
  if (reason == Reason::out_of_memory && action != nullptr &&
      job.memory_step + 1 < std::ssize(action->memory)) {
    ++job.memory_step;
    return 0s;
  }
  ++job.failures;
  if (action == nullptr || job.failures > action->retries || reason == Reason::rejected ||
      reason == Reason::partition) {
    job.state = JobState::failed;
    return std::nullopt;
  }
  job.wait.what = "its retry delay";
  return doubled(action->retry_delay, job.failures - 1);
}

}  // namespace

void take_values(Verdict& verdict, const Receipt& receipt, const Params& params) {
  if (verdict.outcome != Outcome::succeeded) return;
  try {
    verdict.values = read_values(receipt.values, params);
  } catch (const Error& error) {
    verdict.outcome = Outcome::failed;
    verdict.failure = {Reason::missing_output, error.what()};
  }
}

Verdict verdict_from(const Receipt& receipt) {
  auto failure = failure_in(receipt);
  return {.outcome = failure ? Outcome::failed : Outcome::succeeded,
          .failure = std::move(failure),
          .warnings = receipt.warnings,
          .exit_code = receipt.exit_code,
          .ended = receipt.ended,
          .peak_memory_kib = receipt.peak_memory_kib};
}

std::int64_t memory_of(const Job& job, const Action& action) {
  if (action.memory.empty()) return 0;
  return action
      .memory[std::min(static_cast<std::size_t>(job.memory_step), action.memory.size() - 1)];
}

std::string discrepancy(const OutputState& left, const OutputState& seen, bool may_grow) {
  using enum OutputState::Kind;
  if (seen.kind == missing || (left.kind != unchecked && seen.kind != left.kind)) {
    return fmt::format("{} is not there", left.path);
  }
  if (left.kind != file) return "";
  if (in_s3(left.path) && seen.stamp != left.stamp)
    return fmt::format("{} is not the object that the job left", left.path);
  if (may_grow ? seen.size >= left.size : seen.size == left.size) return "";
  return fmt::format("{} has {} bytes, not the {} that the job left", left.path, seen.size,
                     left.size);
}

std::optional<Duration> charge(Job& job, Attempt& attempt, Verdict reached, const Action* action,
                               const Run& run) {
  const bool reopened = attempt.verdict.has_value();
  Verdict& verdict = attempt.verdict.emplace(std::move(reached));
  attempt.open = false;
  job.state = JobState::waiting;
  job.wait = {};
  const bool redo = std::exchange(job.redo, false);
  if (verdict.outcome == Outcome::withdrawn) {
    job.attempts = attempt.number - 1;
    if (job.attempts == 0) job.started.reset();
    if (!verdict.failure) return 0s;
    if (++job.false_starts < kMostFalseStarts) {
      job.wait.what = fmt::format("another launch ({})", verdict.failure->message);
      return doubled(kFalseStartDelay, job.false_starts - 1);
    }
    verdict.outcome = Outcome::failed;
    verdict.failure = {Reason::rejected, fmt::format("{} launches in a row never started: {}",
                                                     kMostFalseStarts, verdict.failure->message)};
  }
  job.attempts = attempt.number;
  job.false_starts = 0;
  job.failure = verdict.failure;
  job.exit_code = verdict.exit_code;
  job.warnings = verdict.warnings;
  job.started = attempt.started;
  job.ended = verdict.ended;
  if (redo) return 0s;
  job.values = verdict.values;
  if (verdict.outcome != Outcome::failed) {
    job.state = verdict.outcome == Outcome::succeeded ? JobState::succeeded : JobState::cancelled;
    return std::nullopt;
  }
  return predates_resume(attempt, verdict, run, reopened) ? 0s : charge_failure(job, action);
}

}  // namespace holdfast
