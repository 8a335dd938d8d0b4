#include "cli/outcome.h"

#include <algorithm>
#include <thread>

#include "base/message.h"
#include "cli/failures.h"
#include "cli/output.h"
#include "report/describe.h"
#include "report/json.h"

namespace holdfast {
namespace {

constexpr std::size_t kMostFailuresShown = 5;
constexpr Duration kTimeToRenew = 3s;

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
  const bool silent = exit == Exit::ok && project.quiet();
  if (silent && !run.ending) return exit;

  const Failures failures{project, run, kMostFailuresShown};
  // A hook that fails may be the one that was to tell somebody.
  if (silent && std::ranges::none_of(failures.shown, &Job::hook)) return exit;
  if (!failures.text.empty()) write_to_stderr(failures.text + "\n");
  if (!project.json()) {
    const auto began = run.resumed ? run.resumed : run.started;
    const std::string took =
        run.ended && began ? " after " + format_duration(*run.ended - *began) : "";
    print_line(fmt::format("run {} {}{}: {}", run.id, name_of(run.state()), took,
                           failures.census.describe()));
  }
  flush_output();
  write_to_stderr(advice(project, run, failures.shown));
  return exit;
}

bool has_outcome(const Run& run) {
  return run.ended || run.state() == RunState::interrupted ||
         (run.state() == RunState::cancelling && !run.leader_alive);
}

std::optional<Run> await_run_if_any(Project& project, RunId id, Instant deadline) {
  Ledger& ledger = project.ledger();
  Instant unled_since = kNever;
  for (Duration pause = 2ms;; pause = std::min<Duration>(2 * pause, 100ms)) {
    auto run = ledger.runs().find(id);
    if (!run || run->ended || steady_now() >= deadline) return run;
    // A lease also lapses in an outage, and between two servers.
    if (!has_outcome(*run) || (ledger.shared() && run->served && ledger.has_server())) {
      unled_since = kNever;
    } else {
      unled_since = std::min(unled_since, steady_now());
      if (!ledger.shared() || deadline != kNever || steady_now() > unled_since + kTimeToRenew)
        return run;
    }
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
