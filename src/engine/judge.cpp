#include "engine/judge.h"

#include <algorithm>
#include <csignal>
#include <cstring>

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

// `resume` runs again what failed before it, however late that failure comes to light.
bool predates_resume(const Attempt& attempt, const Verdict& verdict, const Run& run) {
  return run.resumed && attempt.issued <= *run.resumed &&
         verdict.ended.value_or(attempt.issued) <= *run.resumed;
}

std::optional<Duration> charge_failure(Job& job, const Action* action) {
  const Reason reason = job.failure.value_or(Failure{}).reason;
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

Verdict verdict_from(const Receipt& receipt) {
  auto failure = failure_in(receipt);
  return {.outcome = failure ? Outcome::failed : Outcome::succeeded,
          .failure = std::move(failure),
          .warnings = receipt.warnings,
          .exit_code = receipt.exit_code,
          .ended = receipt.ended,
          .peak_memory_kib = receipt.peak_memory_kib};
}

Answer<std::optional<std::string>> unseen_output(Machine& machine, const std::string& directory,
                                                 const Receipt& receipt, bool may_grow) {
  for (const OutputState& output : receipt.outputs) {
    const auto answer = machine.look_at(path_from(directory, output.path));
    if (const auto* doubt = std::get_if<Doubt>(&answer)) return *doubt;
    const auto& info = std::get<std::optional<FileInfo>>(answer);
    if (!info || info->directory != (output.kind == OutputState::Kind::directory)) {
      return fmt::format("{} is not there", output.path);
    }
    if (!info->directory && (may_grow ? info->size < output.size : info->size != output.size)) {
      return fmt::format("{} has {} bytes, not the {} that the job left", output.path, info->size,
                         output.size);
    }
  }
  return std::nullopt;
}

std::optional<Duration> charge(Job& job, Attempt& attempt, const Action* action, const Run& run) {
  ensure(attempt.verdict.has_value());
  Verdict& verdict = attempt.verdict.value();
  job.state = JobState::waiting;
  job.wait = {};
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
  if (verdict.outcome != Outcome::failed) {
    job.state = verdict.outcome == Outcome::succeeded ? JobState::succeeded : JobState::cancelled;
    return std::nullopt;
  }
  return predates_resume(attempt, verdict, run) ? 0s : charge_failure(job, action);
}

}  // namespace holdfast
