#include "cli/outcome.h"

#include <deque>
#include <thread>

#include "base/message.h"
#include "cli/output.h"
#include "report/describe.h"
#include "report/json.h"

namespace holdfast {
namespace {

constexpr std::size_t kMostFailuresShown = 5;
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
  std::string text = fmt::format("\n{} failed", job_label(job.key));
  if (job.attempts > 1) text += fmt::format(" {} times", job.attempts);
  text += fmt::format(" ({})\n", describe(job.failure.value_or(Failure{})));
  const auto attempts = project.ledger().jobs().attempts(job.key);
  if (attempts.empty()) return text;
  for (const auto& line :
       log_tail(project.job_store(run, attempts.back()), attempts.back().token)) {
    text += fmt::format("  | {}\n", line);
  }
  return text;
}

std::string advice(const Project& project, const Run& run, const std::vector<Job>& failures) {
  std::string text;
  if (!failures.empty() && failures[0].version > 0 &&
      failures[0].failure.value_or(Failure{}).reason != Reason::rejected) {
    const JobKey& job = failures[0].key;
    std::string words = fmt::format("logs {} {}", run.id, shell_quote(job.action));
    if (!job.item.empty()) words += " --item=" + printable(shell_quote(job.item));
    text += fmt::format("The whole log: {}\n", project.command(words));
  }
  if (run.state() == RunState::succeeded || run.refused) return text;
  std::string words = fmt::format("resume {}", run.id);
  if (run.state() == RunState::cancelling) words = fmt::format("cancel {}", run.id);
  if (run.state() == RunState::interrupted && run.served) words = "serve";
  return text + fmt::format("To go on:      {}\n", project.command(words));
}

std::string id_json(RunId id) { return fmt::format(R"({{"id":{}}})", id); }

}  // namespace

Exit exit_for(RunState state) {
  if (state == RunState::succeeded) return Exit::ok;
  if (state == RunState::failed) return Exit::job_failed;
  return state == RunState::cancelled ? Exit::cancelled : Exit::broken;
}

Exit report_outcome(Project& project, const Run& run) {
  const Exit exit = exit_for(run.state());
  if (project.json()) print_run_json(project, run);
  if (exit == Exit::ok && project.quiet()) return exit;

  Census census;
  std::vector<Job> failures;
  project.reporter().summarise(
      run, 0, [&](const Action* /*action*/, const Job& job, std::size_t count) {
        census.add(job.state, count);
        if (job.state == JobState::failed && failures.size() < kMostFailuresShown) {
          failures.push_back(job);
        }
      });
  std::string details;
  for (const Job& job : failures) details += describe_failure(project, run, job);
  if (census.of(JobState::failed) > failures.size()) {
    details +=
        fmt::format("\n{} more failed; see: {}\n", census.of(JobState::failed) - failures.size(),
                    project.command(fmt::format("status {}", run.id)));
  }
  if (!details.empty()) write_to_stderr(details + "\n");
  if (!project.json()) {
    const auto began = run.resumed ? run.resumed : run.started;
    const std::string took =
        run.ended && began ? " after " + format_duration(*run.ended - *began) : "";
    print_line(
        fmt::format("run {} {}{}: {}", run.id, name_of(run.state()), took, census.describe()));
  }
  flush_output();
  write_to_stderr(advice(project, run, failures));
  return exit;
}

bool has_outcome(const Run& run) {
  return run.ended || run.state() == RunState::interrupted ||
         (run.state() == RunState::cancelling && !run.leader_alive);
}

std::optional<Run> await_run_if_any(Project& project, RunId id, Instant deadline) {
  for (Duration pause = 2ms;; pause = std::min<Duration>(2 * pause, 100ms)) {
    auto run = project.ledger().runs().find(id);
    if (!run || has_outcome(*run) || steady_now() >= deadline) return run;
    std::this_thread::sleep_for(pause);
  }
}

Run await_run(Project& project, RunId id, Instant deadline) {
  auto run = await_run_if_any(project, id, deadline);
  if (!run) throw broken_error("run {} is gone: it gave up waiting, or gc deleted it", id);
  return std::move(*run);
}

void print_run_json(Project& project, const Run& run) {
  Reporter reporter = project.reporter();
  Json facts = run_json(run, reporter.wait_of(run));
  facts["message"] = text_or_null(run.message);
  std::string head = dump(facts);
  head.pop_back();
  print(head + R"(,"jobs":)");
  JsonArray jobs;
  reporter.each_job(
      run, [&](const Action* /*action*/, const Job& job) { jobs.add(dump(job_json(job))); });
  jobs.close("}");
}

void print_run_id(const Project& project, RunId id) {
  print_line(project.json() ? id_json(id) : std::to_string(id));
}

void print_run_ids(const Project& project, const std::vector<RunId>& ids) {
  if (!project.json()) {
    for (const RunId id : ids) print_line(std::to_string(id));
    return;
  }
  JsonArray array;
  for (const RunId id : ids) array.add(id_json(id));
  array.close();
}

}  // namespace holdfast
