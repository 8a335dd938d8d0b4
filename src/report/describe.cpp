#include "report/describe.h"

namespace holdfast {

std::string Census::describe() const {
  using enum JobState;
  Strings parts;
  const auto tell = [&](std::size_t count, std::string_view how) {
    if (count == 0) return;
    parts.push_back(
        fmt::format("{} {}", parts.empty() ? count_of(count, "job") : std::to_string(count), how));
  };
  for (const JobState state : {succeeded, failed, cancelled, skipped, running, verifying, unknown,
                               submitted, deferred, waiting}) {
    tell(of(state), name_of(state));
    if (state == succeeded) tell(reused_, "reused");
  }
  std::string text = parts.empty() ? "no jobs" : join(parts, ", ");
  if (const std::size_t hooks = failed_hooks_ + other_hooks_; hooks > 0)
    text += "; " + count_of(hooks, "hook");
  return failed_hooks_ > 0 ? fmt::format("{}, of which {} failed", text, failed_hooks_) : text;
}

std::string job_label(const JobKey& key) {
  return key.item.empty() ? key.action : fmt::format("{}[{}]", key.action, printable(key.item));
}

std::string describe(const Failure& failure) {
  if (failure.reason == Reason::exit) return failure.message;
  return fmt::format("{}: {}", name_of(failure.reason), printable(failure.message));
}

std::string describe(const Wait& wait) {
  const std::string what = printable(wait.what);
  return wait.until ? fmt::format("{}, until {}", what, format_local(*wait.until)) : what;
}

std::string describe_request(const Run& run) {
  constexpr std::size_t kLongestValue = 60;
  Strings words = run.targets.empty() ? Strings{"(all actions)"} : run.targets;
  for (const auto& [name, value] : run.params) {
    words.push_back(
        fmt::format("{}={}", name, printable(shell_quote(shorten(value, kLongestValue)))));
  }
  return join(words, " ");
}

}  // namespace holdfast
