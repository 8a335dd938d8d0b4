#include "base/message.h"
#include "cli/outcome.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "cli/verbs/verbs.h"
#include "report/describe.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

constexpr int kDefaultLimit = 20;
constexpr std::size_t kLongestMessage = 1000;
// Of one action's jobs in one state, the table shows this many.
constexpr std::size_t kMostAlike = 20;

std::string time_taken(const std::optional<Time>& started, const std::optional<Time>& ended,
                       bool going) {
  if (!started || (!ended && !going)) return "";
  return format_duration(ended.value_or(wall_now()) - *started);
}

void list_runs(Project& project) {
  RunFilter filter = run_filter(project).value_or(RunFilter{});
  filter.limit =
      static_cast<std::size_t>(project.settings().integer("limit", 0).value_or(kDefaultLimit));
  SqlLedger* ledger = project.existing_ledger();
  Reporter reporter = project.reporter();
  const auto each_run = [&](const std::function<void(const Run&, const Wait&)>& visit) {
    if (ledger == nullptr) return;
    for (const RunId id : ledger->runs().select(filter)) {
      if (const auto run = ledger->runs().find(id)) visit(*run, reporter.wait_of(*run));
    }
  };
  if (project.json()) {
    JsonArray runs;
    each_run([&](const Run& run, const Wait& wait) { runs.add(dump(run_json(run, wait))); });
    runs.close();
    return;
  }
  std::vector<Strings> rows{{"RUN", "STATE", "CREATED", "TIME", "WHAT", "WAITING FOR"}};
  each_run([&](const Run& run, const Wait& wait) {
    rows.push_back({std::to_string(run.id), name_of(run.state()), format_local(run.created),
                    time_taken(run.started, run.ended, run.leader_alive),
                    describe_request(run) + (run.key ? fmt::format(" (key:{})", *run.key) : ""),
                    describe(wait)});
  });
  rows.size() == 1 ? say("no such runs in " + project.ledger_name()) : print_table(rows);
}

Strings job_row(const Action* action, const Job& job) {
  Strings notes;
  if (action != nullptr && !action->enabled) notes.emplace_back("not enabled");
  if (job.hook) notes.emplace_back("hook");
  if (job.reused_from) notes.push_back(fmt::format("reused from run {}", *job.reused_from));
  if (job.failure) notes.push_back(describe(*job.failure));
  if (!job.wait.what.empty()) notes.push_back("waiting for " + describe(job.wait));
  for (const auto& warning : job.warnings) notes.push_back("warning: " + printable(warning));
  return {job_label(job.key), name_of(job.state), std::to_string(job.attempts),
          time_taken(job.started, job.ended, job.state == JobState::running), join(notes, "; ")};
}

void show_run(Project& project, const Run& run) {
  Reporter reporter = project.reporter();
  std::vector<Strings> rows{{"JOB", "STATE", "ATTEMPTS", "TIME", "DETAIL"}};
  Census census;
  std::map<JobState, std::size_t> alike;
  std::string current;
  const auto close_action = [&] {
    for (const auto& [state, count] : std::exchange(alike, {})) {
      if (count <= kMostAlike) continue;
      rows.push_back({fmt::format("{}[{} more]", current, count - kMostAlike), name_of(state)});
    }
  };
  reporter.summarise(run, kMostAlike, [&](const Action* action, const Job& job, std::size_t count) {
    if (job.key.action != current) close_action();
    current = job.key.action;
    census.add(job, count);
    alike[job.state] += count;
    if (alike[job.state] <= kMostAlike) rows.push_back(job_row(action, job));
  });
  close_action();

  print_line(fmt::format("run {} {}: {}", run.id, name_of(run.state()), describe_request(run)));
  std::vector<Strings> facts;
  if (run.key) facts.push_back({"  key", *run.key});
  if (run.refused) facts.push_back({"  message", printable(shorten(run.message, kLongestMessage))});
  if (run.priority != 0) facts.push_back({"  priority", std::to_string(run.priority)});
  facts.push_back(
      {run.started ? "  started" : "  created", format_local(run.started.value_or(run.created))});
  if (run.ended) facts.push_back({"  ended", format_local(*run.ended)});
  if (run.leader_alive) facts.push_back({"  leader", run.leader.describe()});
  if (const Wait wait = reporter.wait_of(run); !wait.what.empty()) {
    facts.push_back({"  waiting for", describe(wait)});
  }
  for (const Attempt& attempt : project.ledger().jobs().one_for_each_store(run.id)) {
    if (const auto where = project.store_elsewhere(run, attempt))
      facts.push_back({"  logs", *where});
  }
  facts.push_back({"  jobs", census.describe()});
  print_table(facts);
  print_line("");
  print_table(rows);
}

}  // namespace

Exit status(Project& project) {
  if (project.operands().empty()) {
    list_runs(project);
    return Exit::ok;
  }
  const RunId id = selected_runs(project).value().front();
  const Run run = project.ledger().freeze_at(id);
  project.json() ? print_run_json(project, run) : show_run(project, run);
  return Exit::ok;
}

}  // namespace holdfast::verbs
