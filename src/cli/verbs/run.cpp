#include "base/message.h"
#include "cli/dry_run.h"
#include "cli/foreground.h"
#include "cli/outcome.h"
#include "cli/output.h"
#include "cli/revision.h"
#include "cli/verbs/verbs.h"

namespace holdfast::verbs {
namespace {

Exit report_forgotten(const Project& project, const KeyUse& use, RunState state) {
  if (project.json()) {
    print_line(fmt::format(R"({{"id":{},"state":"{}"}})", use.run, name_of(state)));
  } else if (state != RunState::succeeded || !project.quiet()) {
    print_line(fmt::format("run {} {}; gc has deleted its history", use.run, name_of(state)));
  }
  return exit_for(state);
}

// Waits for the run that a key names, while --wait allows. Nothing if it gave up waiting for its
// locks, which frees the key.
std::optional<Run> await_key(Project& project, RunId id, Instant deadline) {
  auto run = project.ledger().runs().find(id);
  if (!run || has_outcome(*run) || steady_now() >= deadline) return run;
  if (!project.quiet()) {
    say(fmt::format("that key names run {}, which is {}; waiting for it", id,
                    name_of(run->state())));
  }
  return await_run_if_any(project, id, deadline);
}

// Resumes the run that a known key names if it was interrupted, and otherwise reports on it.
// Nothing if the matter must be looked at afresh.
std::optional<Exit> follow_key(Project& project, Foreground& foreground, const std::string& key,
                               Instant deadline) {
  const auto use = project.ledger().runs().find_key(key);
  if (!use) return std::nullopt;
  if (use->ended_as) return report_forgotten(project, *use, *use->ended_as);
  const bool detaching = project.settings().flag("detach");
  const auto run = await_key(project, use->run, detaching ? Instant{} : deadline);
  if (!run) return std::nullopt;
  if (run->state() == RunState::interrupted) {
    Reviser reviser{project};
    Draft draft = reviser.revise(*run);
    return foreground.lead(reviser.blueprint(), std::move(draft), false).exit;
  }
  // An id is a promise, and a run that only waits in the foreground may yet be withdrawn.
  if (detaching && (run->started || run->served || run->ended)) {
    print_run_id(project, run->id);
    return Exit::ok;
  }
  if (!has_outcome(*run)) {
    if (project.json()) print_run_json(project, *run);
    throw occupied(project, *run);
  }
  if (!project.quiet()) say(fmt::format("that key names run {}, so nothing was started", run->id));
  return report_outcome(project, *run);
}

}  // namespace

Exit run(Project& project) {
  const Blueprint blueprint = project.blueprint();
  const Draft draft = draft_run(blueprint, project.request());
  if (project.settings().flag("dry-run")) {
    print_dry_run(project, blueprint, draft);
    return Exit::ok;
  }
  Foreground foreground{project};
  const Instant deadline = steady_now() + foreground.patience();
  while (true) {
    const auto [id, exit] = foreground.lead(blueprint, draft, false);
    if (exit) return *exit;
    if (!draft.run.key) throw occupied(project, await_run(project, id, {}));
    if (const auto followed = follow_key(project, foreground, *draft.run.key, deadline)) {
      return *followed;
    }
  }
}

}  // namespace holdfast::verbs
