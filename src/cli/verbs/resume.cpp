#include <unistd.h>

#include "base/message.h"
#include "cli/dry_run.h"
#include "cli/foreground.h"
#include "cli/outcome.h"
#include "cli/output.h"
#include "cli/revision.h"
#include "cli/selection.h"
#include "cli/verbs/verbs.h"
#include "engine/queue.h"

namespace holdfast::verbs {
namespace {

// A leader that was killed a moment ago may not have died yet.
constexpr Duration kTimeToDie = 300ms;

bool resumable(const Project& project, const Run& run) {
  return can_resume(run, project.settings().text("from").has_value());
}

RunId newest_resumable(Project& project) {
  SqlLedger* ledger = project.existing_ledger();
  std::vector<RunId> ids;
  if (ledger != nullptr) {
    const auto newest = [&](std::vector<RunState> states) {
      return ledger->runs().select(
          {.states = std::move(states), .user = getuid(), .file = project.file_path(), .limit = 1});
    };
    const Instant deadline = steady_now() + kTimeToDie;
    for (const RunId id : newest({RunState::running})) await_run(project, id, deadline);
    ids = newest({RunState::interrupted, RunState::failed, RunState::cancelled});
  }
  if (ids.empty()) {
    throw usage_error("you have no interrupted, failed or cancelled run of {}",
                      project.file_name());
  }
  return ids.front();
}

// Going on with an old run could undo the work of a newer one, so that is never done by default.
void refuse_if_overtaken(Project& project, const Draft& draft) {
  const auto& from = draft.run.options.from;
  if (const auto later = later_holder(project.ledger(), draft.run, draft.locks)) {
    throw usage_error("run {} has held the lock '{}' since run {} did. To go on all the same: {}",
                      later->first, later->second, draft.run.id,
                      project.command(fmt::format("resume {}{}", draft.run.id,
                                                  from ? " --from " + shell_quote(*from) : "")));
  }
}

Exit decline(Project& project, const Run& run) {
  if (run.refused)
    throw usage_error("run {} only records a message that could not be used; send a mended one",
                      run.id);
  if (run.state() != RunState::succeeded) throw occupied(project, run);
  if (!project.quiet()) say(fmt::format("run {} has nothing left to do", run.id));
  return report_outcome(project, run);
}

// Runs that are queued, running or done already are passed over, so this can be repeated.
void hand_to_serve(Project& project, const std::vector<RunId>& ids, bool by_default) {
  Reviser reviser{project};
  std::vector<RunId> queued;
  std::pair<std::string, RecipeId> revised;
  for (const RunId id : ids) {
    Ledger& ledger = project.ledger();
    ledger.begin();
    const auto run = ledger.runs().find(id);
    if (!run || !resumable(project, *run)) {
      if (run && !project.operands().empty())
        say(fmt::format("run {} is {}, and stays so", id, name_of(run->state())));
      continue;
    }
    Draft draft;
    try {
      draft = reviser.revise(*run);
    } catch (const Error& error) {
      throw Error{error.exit(), fmt::format("run {}: {}. Nothing was queued", id, error.what())};
    }
    if (by_default) refuse_if_overtaken(project, draft);
    if (auto request = fmt::format("{} {}", run->recipe, draft.run.options.from.value_or(""));
        request != revised.first) {
      revised = {std::move(request), ledger.runs().add_recipe(reviser.blueprint().recipe)};
    }
    requeue(ledger, revised.second, draft, wall_now());
    queued.push_back(id);
  }
  if (!ids.empty()) project.ledger().commit();
  print_run_ids(project, queued);
}

Exit lead(Project& project, Foreground* foreground, RunId id, bool by_default) {
  const Run run = await_run(project, id, steady_now() + (by_default ? 0s : kTimeToDie));
  if (!resumable(project, run)) return decline(project, run);
  Reviser reviser{project};
  Draft draft = reviser.revise(run);
  if (by_default) refuse_if_overtaken(project, draft);
  if (foreground == nullptr) {
    print_dry_run(project, reviser.blueprint(), draft);
    return Exit::ok;
  }
  const auto exit = foreground->lead(reviser.blueprint(), std::move(draft), true).exit;
  return exit ? *exit : decline(project, await_run(project, id, {}));
}

}  // namespace

Exit resume(Project& project) {
  const Settings& settings = project.settings();
  const auto selected = selected_runs(project);
  std::vector<RunId> ids = selected ? *selected : std::vector{newest_resumable(project)};
  if (project.operands().empty()) {
    std::erase_if(ids, [&](RunId id) { return !resumable(project, await_run(project, id, {})); });
  }
  if (ids.empty()) say("no interrupted, failed or cancelled run that can be resumed matches");
  const bool dry = settings.flag("dry-run");
  // What has been done is about to be taken on the ledger's word.
  if (!ids.empty() && !dry) project.ledger().check_integrity();

  if (settings.flag("queue") && !dry) {
    outlast_outages([&] { hand_to_serve(project, ids, !selected); });
    return Exit::ok;
  }
  if (ids.size() > 1 && settings.flag("detach")) {
    throw usage_error("--detach takes one run; hand several to serve with --queue");
  }
  std::optional<Foreground> foreground;
  if (!dry) foreground.emplace(project);
  Exit worst = Exit::ok;
  for (const RunId id : ids) {
    const Exit exit = lead(project, foreground ? &*foreground : nullptr, id, !selected);
    if (exit == Exit::cancelled) return exit;
    worst = std::max(worst, exit);
  }
  return worst;
}

}  // namespace holdfast::verbs
