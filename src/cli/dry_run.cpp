#include "cli/dry_run.h"

#include "cli/output.h"
#include "pipeline/expand.h"
#include "report/describe.h"
#include "report/json.h"

namespace holdfast {
namespace {

bool has_unread_lines(const Action& action, const Job& job) {
  return action.for_each && job.key.item.empty();
}

std::string item_of(const Action& action, const Job& job) {
  return has_unread_lines(action, job) ? "${item}" : job.key.item;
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

}  // namespace

void print_dry_run(Project& project, const Blueprint& blueprint, const Draft& draft) {
  const Run& run = draft.run;
  const auto each_job_to_run = [&](const std::function<void(const Action&, const Job&)>& visit) {
    project.reporter().each_job(run, *blueprint.plan, [&](const Action* action, const Job& job) {
      if (action != nullptr && action->enabled && job.state != JobState::succeeded) {
        visit(*action, job);
      }
    });
  };
  if (project.json()) {
    print(fmt::format(R"({{"targets":{},"params":{},"locks":{},"jobs":)", dump(run.targets),
                      dump(run.params), dump(draft.locks)));
    JsonArray jobs;
    each_job_to_run([&](const Action& action, const Job& job) {
      const std::string item = item_of(action, job);
      jobs.add(dump({{"action", action.name},
                     {"item", text_or_null(job.key.item)},
                     {"command", command_line(action, run.params, item)},
                     {"outputs", output_paths(action, run.params, item)}}));
    });
    jobs.close("}");
    return;
  }
  print_line(fmt::format("would run: {}", describe_request(run)));
  print_line(
      fmt::format("would lock: {}", draft.locks.empty() ? "nothing" : join_some(draft.locks)));
  each_job_to_run([&](const Action& action, const Job& job) {
    std::string label = job_label(job.key);
    if (has_unread_lines(action, job)) {
      label += fmt::format(", for each line of {}", printable(lines_path(action, run.params)));
    }
    print_line(fmt::format("{}\n    {}", label,
                           describe_command(action, run.params, item_of(action, job))));
  });
}

}  // namespace holdfast
