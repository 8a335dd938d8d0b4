#include "engine/server.h"

#include <algorithm>

#include "pipeline/expand.h"

namespace holdfast {
namespace {

// Nothing announces the death of a leader, or the end of another project's lock file. So while runs
// are queued, look this often.
constexpr Duration kSweepInterval = 500ms;
constexpr Duration kLongestSetback = 8s;
constexpr std::size_t kRetriesPerSweep = 200;
// After this many, the turn goes on, so that jobs are not kept waiting.
constexpr int kRefusalsPerTurn = 200;

std::string fault(const Error& error) {
  return fmt::format("a fault to be mended: {}", error.what());
}

}  // namespace

void Server::tend(Engine& engine) {
  head_asked_.reset();
  refusals_ = 0;
  if (services_.machine.now() >= next_sweep_) sweep(engine);
}

void Server::sweep(Engine& engine) {
  const Instant now = services_.machine.now();
  Ledger& ledger = services_.ledger;
  RunBook& runs = ledger.runs();
  const bool queued = runs.any_queued();
  if (now >= next_retry_) {
    next_retry_ = now + kSweepInterval;
    retried_ = runs.make_due_again(retried_, kRetriesPerSweep);
  }
  thaw(engine);
  const std::vector<UnderWay> under_way = runs.under_way();
  for (const auto& [id, leader] : under_way) {
    const LedRun* held = engine.find(id);
    if ((held != nullptr && (held->led() || held->frozen())) ||
        (leader != 0 && leader != ledger.self().id))
      continue;
    const auto run = runs.find(id);
    if (run && run->served) {
      take_over(engine, id);
    } else if (run && (queued || ledger.shared())) {
      // Another host may be waiting for word of jobs that only this one can see.
      engine.collect(*run);
    }
  }
  next_sweep_ = idle(engine) && (!ledger.shared() || under_way.empty()) ? kNever : next_retry_;
}

// Drops the frozen runs whose time has come, so that they are recovered like any other.
void Server::thaw(Engine& engine) {
  std::erase_if(setbacks_, [&](const auto& entry) { return engine.find(entry.first) == nullptr; });
  for (const auto& [id, setback] : setbacks_) {
    const LedRun& run = *engine.find(id);
    const bool cancelling = run.record().stored_state == RunState::cancelling;
    if (run.frozen() && (cancelling || services_.machine.now() >= setback.retry_at)) {
      engine.drop(id);
    }
  }
}

void Server::take_over(Engine& engine, RunId id) {
  Ledger& ledger = services_.ledger;
  ledger.begin();
  const auto run = ledger.runs().find(id);
  if (!run || run->ended || !run->served) return;
  if (run->leader_alive && run->leader.id != ledger.self().id) return;
  // If it cannot be led, it goes back in line once its jobs have ended.
  if (run->stored_state != RunState::running || lead(engine, *run)) {
    engine.collect(*run, LedRun::Role::collect_own);
  }
}

bool Server::supply(Engine& engine, Rank rival, const std::set<RecipeId>& stalled) {
  for (; engine.size() < most_runs_ && refusals_ < kRefusalsPerTurn; ++refusals_) {
    const std::pair question{stalled.size(), !engine.has_local_room()};
    if (std::exchange(head_asked_, question) != question) {
      head_ = services_.ledger.runs().first_due(stalled, question.second);
    }
    // A run that is being collected is its own rival.
    if (!head_ || *head_ > rival) return false;
    head_asked_.reset();
    if (start(engine, head_->run)) return true;
  }
  return false;
}

bool Server::start(Engine& engine, RunId id) {
  RunBook& runs = services_.ledger.runs();
  services_.ledger.begin();
  const auto run = runs.find(id);
  if (!run || run->stored_state != RunState::queued || run->leader.id != 0) return false;
  const auto refusal = lead(engine, *run);
  if (!refusal) return true;
  explain(*run, refusal->why);
  runs.set_due(id, refusal->why.empty() ? Due::no : Due::later);
  return false;
}

std::optional<Server::Refusal> Server::lead(Engine& engine, Run run) {
  if (!run.started) run.options.fill_from(options_);
  std::variant<Admitted, Blocked> result;
  try {
    auto plan = engine.plan_of(run.recipe);
    const Strings locks = lock_names(*plan, run.params);
    result = admit(services_, std::move(run), std::move(plan), locks);
  } catch (const LedgerError&) {
    throw;
  } catch (const Error& error) {
    return Refusal{fault(error)};
  }
  if (const auto* blocked = std::get_if<Blocked>(&result)) return Refusal{blocked->outside_wait()};
  engine.lead(std::get<Admitted>(std::move(result)));
  return std::nullopt;
}

void Server::mishap(const Run& run, const Error& error) {
  Setback& setback = setbacks_[run.id];
  setback.delay = std::clamp(2 * setback.delay, kSweepInterval, kLongestSetback);
  setback.retry_at = services_.machine.now() + setback.delay;
  next_sweep_ = std::min(next_sweep_, setback.retry_at);
  services_.ledger.begin();
  const auto latest = services_.ledger.runs().find(run.id);
  if (latest && latest->leader.id == run.leader.id) explain(*latest, fault(error));
}

void Server::explain(Run run, const std::string& why) {
  if (run.wait.what == why) return;
  run.wait = {why};
  services_.ledger.runs().update(run);
  if (!why.empty() && std::exchange(last_notice_, {run.id, why}) != std::pair{run.id, why}) {
    services_.observer.notice(run.id, "waiting for " + why);
  }
}

Instant Server::next_event() const {
  return refusals_ < kRefusalsPerTurn ? next_sweep_ : Instant{};
}

bool Server::idle(const Engine& engine) const {
  return !engine.has_served_runs() && !services_.ledger.runs().any_served_left();
}

}  // namespace holdfast
