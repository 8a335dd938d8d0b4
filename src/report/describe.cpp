#include "report/describe.h"

namespace holdfast {

std::string Census::describe() const {
  using enum JobState;
  Strings parts;
  for (const JobState state : {succeeded, failed, cancelled, skipped, running, verifying, unknown,
                               submitted, deferred, waiting}) {
    if (of(state) == 0) continue;
    const std::string count =
        parts.empty() ? count_of(of(state), "job") : std::to_string(of(state));
    parts.push_back(fmt::format("{} {}", count, name_of(state)));
  }
  return parts.empty() ? "no jobs" : join(parts, ", ");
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
