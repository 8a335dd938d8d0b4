#include "cli/failures.h"

#include <deque>

#include "ledger/sql_ledger.h"

namespace holdfast {
namespace {

constexpr std::size_t kTailLines = 15;
constexpr std::size_t kTailBytes = 4096;

// Drops the escape sequences with which programs colour their output.
std::string without_colour(std::string_view line) {
  std::string plain;
  for (std::size_t start = 0; (start = line.find("\033[")) != std::string_view::npos;) {
    plain += line.substr(0, start);
    const std::size_t end = line.find_first_not_of("0123456789;", start + 2);
    line.remove_prefix(end == std::string_view::npos ? line.size() : end + 1);
  }
  return plain.append(line);
}

std::deque<std::string> log_tail(JobStore& store, const Token& token) {
  std::deque<std::string> lines;
  try {
    const std::string bytes = store.read_log(token, std::nullopt, kTailBytes);
    for (std::string_view rest = bytes; !rest.empty();) {
      lines.push_back(printable(without_colour(take_line(rest))));
      if (lines.size() > kTailLines) lines.pop_front();
    }
  } catch (const Error& error) {
    lines.emplace_back(error.what());
  }
  return lines;
}

std::string describe_failure(Project& project, const Run& run, const Job& job) {
  std::string text =
      fmt::format("\n{}{} failed", job.hook ? "warning: the hook " : "", job_label(job.key));
  if (job.attempts > 1) text += fmt::format(" {} times", job.attempts);
  text += fmt::format(" ({})\n", describe(job.failure.value_or(Failure{})));
  const auto attempts = project.ledger().jobs().attempts(job.key);
  if (attempts.empty()) return text;
  if (const auto where = project.store_elsewhere(run, attempts.back()))
    return text + fmt::format("  Its log is {}\n", *where);
  for (const auto& line :
       log_tail(project.job_store(run, attempts.back()), attempts.back().token)) {
    text += fmt::format("  | {}\n", line);
  }
  return text;
}

}  // namespace

Failures::Failures(Project& project, const Run& run, std::size_t most_shown) {
  std::size_t failed = 0;
  project.reporter().summarise(run, 0,
                               [&](const Action* /*action*/, const Job& job, std::size_t count) {
                                 census.add(job, count);
                                 if (job.state == JobState::failed && ++failed <= most_shown)
                                   shown.push_back(job);
                               });
  for (const Job& job : shown) text += describe_failure(project, run, job);
  if (const std::size_t more = failed - shown.size(); more > 0) {
    text += fmt::format("\n{} more failed; see: {}\n", more,
                        project.command(fmt::format("status {}", run.id)));
  }
}

}  // namespace holdfast
