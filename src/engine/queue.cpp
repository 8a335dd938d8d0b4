#include "engine/queue.h"

#include <algorithm>
#include <utility>

#include "pipeline/expand.h"
#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

void join_queue(Ledger& ledger, const Run& run, const Strings& locks) {
  // Whoever is ahead makes it due on leaving. `serve` finds out about holders.
  const bool first = std::ranges::none_of(locks, [&](const std::string& name) {
    const auto ahead = ledger.locks().first_in_line(name, true);
    return ahead && *ahead < run.rank();
  });
  ledger.locks().line_up(run, locks);
  if (first) ledger.runs().set_due(run.id, Due::yes);
}

}  // namespace

RunId enqueue(Ledger& ledger, RecipeId recipe, Draft draft) {
  ledger.begin();
  if (const auto known = known_key(ledger, draft)) {
    // A `run --wait` that gives up deletes its run, which must not happen once its id is given out.
    if (auto run = ledger.runs().find(known->run);
        run && !run->served && !run->started && !run->ended) {
      run->served = true;
      ledger.runs().update(*run);
      if (!run->leader_alive) {
        hand_to_queue(ledger, *run,
                      lock_names(decode_plan(ledger.runs().plan(run->recipe)), run->params));
      }
    }
    return known->run;
  }
  Run& run = draft.run;
  run.recipe = recipe;
  run.served = true;
  run.id = ledger.runs().add(run);
  bind_key(ledger, draft, run.id);
  join_queue(ledger, run, draft.locks);
  return run.id;
}

void hand_to_queue(Ledger& ledger, Run run, const Strings& locks) {
  run.stored_state = RunState::queued;
  run.served = true;
  run.leader = {};
  ledger.runs().update(run);
  ledger.locks().leave_lines(run.id);
  join_queue(ledger, run, locks);
}

bool can_resume(const Run& run, bool redoing) {
  const RunState state = run.state();
  if (run.refused) return false;
  return state == RunState::interrupted || state == RunState::failed ||
         state == RunState::cancelled || (redoing && state == RunState::succeeded);
}

Run reopened(Run latest, const Draft& draft, RecipeId recipe, Time now) {
  latest.recipe = recipe;
  latest.params = draft.run.params;
  latest.options = draft.run.options;
  latest.served = false;
  latest.assume_dead = false;
  latest.resumed = now;
  if (latest.ended || !draft.redo.empty()) latest.ending.reset();
  latest.ended.reset();
  return latest;
}

void reopen_jobs(Ledger& ledger, Run& run, const Draft& draft) {
  // It was interrupted among its hooks, and only they are left.
  if (run.ending) return;
  ledger.jobs().reopen(run.id);
  ledger.jobs().redo(run.id, draft.redo);
  if (std::exchange(run.options.from, std::nullopt)) ledger.runs().update(run);
}

void requeue(Ledger& ledger, RecipeId recipe, const Draft& draft, Time now) {
  Run run = reopened(draft.run, draft, recipe, now);
  reopen_jobs(ledger, run, draft);
  hand_to_queue(ledger, run, draft.locks);
  // It may still hold locks that those ahead of it wait for.
  ledger.runs().set_due(draft.run.id, Due::yes);
}

std::optional<Run> request_cancel(Ledger& ledger, RunId id, bool assume_dead, Time now) {
  ledger.begin();
  auto run = ledger.runs().find(id);
  if (!run || run->ended) return run;
  run->stored_state = RunState::cancelling;
  run->assume_dead = run->assume_dead || assume_dead;
  if (!run->started) {
    run->stored_state = RunState::cancelled;
    run->ended = now;
    run->leader = {};
    run->wait = {};
  }
  ledger.runs().update(*run);
  ledger.locks().leave_lines(id);
  return run;
}

std::optional<std::pair<RunId, std::string>> later_holder(Ledger& ledger, const Run& run,
                                                          const Strings& locks) {
  for (const auto& name : locks) {
    const auto tenure = ledger.locks().tenure(name);
    if (tenure && tenure->run != run.id && tenure->since >= run.started.value_or(run.created)) {
      return std::pair{tenure->run, name};
    }
  }
  return std::nullopt;
}

}  // namespace holdfast
