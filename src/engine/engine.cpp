#include "engine/engine.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

// How long a change that nothing depends on may wait for a commit to share.
constexpr Duration kCommitDelay = 50ms;
constexpr Duration kRefreshInterval = 200ms;
constexpr Rank kFirstRank{std::numeric_limits<std::int64_t>::min()};
constexpr Rank kLastRank{std::numeric_limits<std::int64_t>::max()};

}  // namespace

template <typename Work>
void Engine::work_on(LedRun& run, Work work) {
  if (run.over() || run.frozen()) return;
  try {
    std::invoke(work, run);
  } catch (const LedgerError&) {
    throw;
  } catch (const Error& error) {
    run.freeze();
    source_->mishap(run.record(), error);
  }
}

void Engine::lead(Admitted admitted) {
  drop(admitted.run.id);
  work_on(insert(std::move(admitted), LedRun::Role::lead), &LedRun::advance);
}

bool Engine::collect(Run run, LedRun::Role role) {
  if (runs_.contains(run.id)) return false;
  const bool own = run.leader_alive && run.leader.id == services_.ledger.self().id;
  if (run.leader.id > 0 && !own) {
    // A leader whose lease ran out may yet wake, so it is fenced before its attempts are read.
    Ledger& ledger = services_.ledger;
    ledger.begin();
    auto latest = ledger.runs().find(run.id);
    if (!latest || latest->ended || latest->leader_alive) return false;
    run = std::move(*latest);
    run.leader.id = -std::abs(run.leader.id);
    run.leader_alive = false;
    ledger.runs().update(run);
  }
  work_on(insert({run, plan_of(run.recipe)}, role), &LedRun::advance);
  return true;
}

LedRun& Engine::insert(Admitted admitted, LedRun::Role role) {
  const RunId id = admitted.run.id;
  LedRun& run = runs_.try_emplace(id, services_, lanes_, std::move(admitted), role).first->second;
  wake(id);
  again_ = true;
  return run;
}

void Engine::drop(RunId id) {
  if (const auto entry = runs_.extract(id)) awake_.erase(entry.mapped().record().rank());
}

void Engine::wake(RunId id) {
  const auto run = runs_.find(id);
  if (run != runs_.end()) awake_.emplace(run->second.record().rank(), &run->second);
}

std::shared_ptr<const Plan> Engine::plan_of(RecipeId recipe) {
  if (last_plan_.first != recipe) {
    last_plan_ = {recipe,
                  std::make_shared<const Plan>(decode_plan(services_.ledger.runs().plan(recipe)))};
  }
  return last_plan_.second;
}

Instant Engine::turn(RunSource& source) {
  source_ = &source;
  again_ = false;
  listen();
  for (const auto& [rank, run] : awake_) work_on(*run, &LedRun::advance);
  source.tend(*this);
  dispatch();

  // No job is handed over before its intent, and the verdicts that it follows, are on disk.
  if (services_.ledger.in_transaction()) commit();
  for (const auto& [rank, run] : awake_) work_on(*run, &LedRun::hand_over);
  for (auto& lane : lanes_.all()) lane.submit();

  for (const auto& [rank, run] : awake_) work_on(*run, &LedRun::stage_ahead);
  const Instant now = services_.machine.now();
  const auto pending = [](const auto& entry) {
    return entry.second->dirty() || entry.second->over();
  };
  if (commit_by_ == kNever && std::ranges::any_of(awake_, pending)) commit_by_ = now + kCommitDelay;
  if (services_.ledger.in_transaction() || now >= commit_by_) commit();
  return again_ ? now : std::min(next_event(), source.next_event());
}

void Engine::listen() {
  for (auto& lane : lanes_.all()) {
    for (const Report& report : lane.poll()) {
      const auto run = runs_.find(run_of(report.token).value_or(0));
      if (run != runs_.end()) work_on(run->second, [&](LedRun& led) { led.hear(report); });
    }
  }
  const Instant now = services_.machine.now();
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    wake(alarms_.extract(alarms_.begin()).mapped());
  }
  if (refresh_asked_ || now >= next_refresh_) refresh();
}

void Engine::refresh() {
  next_refresh_ = services_.machine.now() + kRefreshInterval;
  RunBook& book = services_.ledger.runs();
  const bool changed = services_.ledger.changed_by_others() || refresh_asked_;
  refresh_asked_ = false;
  if (changed && awake_.size() < runs_.size()) {
    for (const RunId id : book.select({.states = {RunState::cancelling}})) wake(id);
  }
  std::set<RunId> rivals;
  for (const auto& [rank, run] : awake_) {
    if (changed) run->refresh();
    rivals.merge(run->take_rivals());
  }
  // The jobs of a dead leader count against `concurrency` until somebody sees that they ended.
  for (const RunId id : rivals) {
    if (runs_.contains(id)) continue;
    if (const auto run = book.find(id); run && !run->leader_alive) collect(*run);
  }
}

void Engine::dispatch() {
  std::set<RecipeId> stalled;
  for (Rank done = kFirstRank;;) {
    const auto next = awake_.upper_bound(done);
    const Rank rival = next == awake_.end() ? kLastRank : next->first;
    if (source_->supply(*this, rival, stalled)) continue;
    if (next == awake_.end()) return;
    work_on(*next->second, [&](LedRun& run) {
      if (!run.dispatch()) stalled.insert(run.record().recipe);
    });
    done = rival;
  }
}

void Engine::commit() {
  for (const auto& [rank, run] : awake_) {
    if (run->dirty()) run->flush();
  }
  services_.ledger.commit();
  commit_by_ = kNever;
  for (auto entry = awake_.begin(); entry != awake_.end();) {
    const auto [rank, run] = *entry++;
    run->committed();
    if (run->over()) {
      auto successor = run->successor();
      drop(rank.run);
      if (successor) insert(std::move(*successor), LedRun::Role::succeed);
      again_ = true;
    } else if (run->dormant()) {
      alarms_.emplace(run->next_event(), rank.run);
      awake_.erase(rank);
    }
  }
}

Instant Engine::next_event() const {
  Instant next = runs_.empty() ? kNever : std::min(next_refresh_, commit_by_);
  if (!alarms_.empty()) next = std::min(next, alarms_.begin()->first);
  for (const auto& lane : lanes_.all()) next = std::min(next, lane.next_event());
  for (const auto& [rank, run] : awake_) {
    if (!run->over() && !run->frozen()) next = std::min(next, run->next_event());
  }
  return next;
}

const LedRun* Engine::find(RunId id) const {
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : &found->second;
}

bool Engine::undecided() const {
  return std::ranges::any_of(awake_, [](const auto& run) { return run.second->undecided(); });
}

bool Engine::has_served_runs() const {
  return std::ranges::any_of(runs_, [](const auto& run) { return run.second.record().served; });
}

}  // namespace holdfast
