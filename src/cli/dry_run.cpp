#include "cli/dry_run.h"

#include <algorithm>

#include "cli/cloud.h"
#include "cli/output.h"
#include "cli/real_machine.h"
#include "engine/forecast.h"
#include "ledger/sql_ledger.h"
#include "pipeline/expand.h"
#include "report/describe.h"
#include "report/json.h"
#include "store/s3/recent_answers.h"

namespace holdfast {
namespace {

// As it stands in a command.
std::string item_of(const Prospect& job) {
  return job.action.for_each && job.item.empty() ? "${item}" : job.item;
}

std::string describe_command(const Action& action, const Params& params, const std::string& item) {
  if (action.command.kind == CommandKind::script) {
    Strings lines;
    for (std::string_view rest = trim(action.command.words[0]); !rest.empty();) {
      lines.push_back(printable(take_line(rest)));
    }
    return join(lines, "\n    ");
  }
  Strings words;
  for (const auto& word : command_line(action, params, item)) {
    words.push_back(printable(shell_quote(word)));
  }
  return join(words, " ");
}

Json to_json(const Prospect& job, const Params& params) {
  Json object{{"action", job.action.name}, {"item", text_or_null(job.item)}, {"why", job.why}};
  if (job.skip) return object;
  object["command"] = command_line(job.action, params, item_of(job));
  object["outputs"] = output_paths(job.action, params, item_of(job));
  return object;
}

void print_hooks(const Plan& plan) {
  for (const Ending ending : {Ending::succeeded, Ending::failed, Ending::cancelled}) {
    const Strings hooks = actions_of(plan.hooks_after(ending));
    if (!hooks.empty())
      print_line(fmt::format("hooks, if {}: {}", name_of(ending), join_some(hooks)));
  }
}

}  // namespace

void print_dry_run(Project& project, const Blueprint& blueprint, const Draft& draft) {
  const Run& run = draft.run;
  RealMachine machine{project};
  // Only its hooks are left to a run that was interrupted among them.
  const bool only_hooks = run.ending && !run.ended && draft.redo.empty();
  const auto each_job = [&](const std::function<void(const Prospect&)>& visit) {
    forecast(
        machine, project.existing_ledger(),
        only_hooks ? blueprint.plan->hooks_after(*run.ending) : *blueprint.plan, draft,
        [&](const auto& ask) { return settle(project.cloud().network, ask); }, visit);
  };
  if (project.json()) {
    print(fmt::format(R"({{"targets":{},"params":{},"locks":{},"jobs":)", dump(run.targets),
                      dump(run.params), dump(draft.locks)));
    JsonArray jobs;
    Strings skipped;
    each_job([&](const Prospect& job) {
      std::string text = dump(to_json(job, run.params));
      job.skip ? skipped.push_back(std::move(text)) : jobs.add(text);
    });
    jobs.close(fmt::format(R"(,"skipped":[{}]}})", join(skipped, ",\n  ")));
    return;
  }
  print_line(fmt::format("would run: {}", describe_request(run)));
  print_line(
      fmt::format("would lock: {}", draft.locks.empty() ? "nothing" : join_some(draft.locks)));
  std::size_t skipped = 0;
  std::size_t total = 0;
  each_job([&](const Prospect& job) {
    ++total;
    skipped += job.skip ? 1 : 0;
    print_line(fmt::format("{} {}: {}", job.skip ? "skip" : "run ",
                           job_label({run.id, job.action.name, job.item}), printable(job.why)));
    if (!job.skip) print_line("    " + describe_command(job.action, run.params, item_of(job)));
  });
  const auto reads_lines = [](const Step& step) {
    return step.action && step.action->for_each &&
           step.action->for_each->source == ItemSource::lines;
  };
  if (std::ranges::any_of(blueprint.plan->steps, reads_lines))
    print_line("files of lines were read as they are now; a job may yet rewrite them");
  if (!only_hooks) print_hooks(*blueprint.plan);
  print_line(fmt::format("{} to run, {} to skip", count_of(total - skipped, "job"), skipped));
}

}  // namespace holdfast
