#include "engine/applicant.h"

#include <algorithm>

#include "engine/queue.h"

namespace holdfast {
namespace {

constexpr Duration kTryInterval = 50ms;

}  // namespace

Applicant::Applicant(const Services& services, const Blueprint& blueprint, Draft draft, Terms terms)
    : services_(services),
      blueprint_(blueprint),
      draft_(std::move(draft)),
      terms_(terms),
      resuming_(draft_.run.id != 0),
      deadline_(services.machine.now() + terms.patience) {}

Instant Applicant::next_event() const {
  return std::holds_alternative<Pending>(state_) ? next_try_ : kNever;
}

void Applicant::tend(Engine& engine) {
  const Instant now = services_.machine.now();
  if (!std::holds_alternative<Pending>(state_) || (now < next_try_ && !collecting_)) return;
  next_try_ = now + kTryInterval;
  if (engine.undecided()) return;
  collecting_ = false;

  services_.ledger.begin();
  const auto run = current(engine);
  if (!run) return;
  auto result = admit(services_, *run, blueprint_.plan, draft_.locks);
  if (auto* admitted = std::get_if<Admitted>(&result)) {
    enter(engine, std::move(*admitted));
    return;
  }
  auto& blocked = std::get<Blocked>(result);
  for (const Obstacle& obstacle : blocked.obstacles) {
    if (obstacle.abandoned() && engine.collect(obstacle.run)) collecting_ = true;
  }
  if (collecting_) return;
  if (now >= deadline_) {
    give_up(std::move(blocked));
    return;
  }
  const std::string excuse = blocked.wait();
  const bool new_excuse = std::exchange(last_excuse_, excuse) != excuse;
  // Two runs that each held a lock and waited for the other's would wait for ever. So a run that
  // still holds locks gets in line only after its old jobs have ended, and it has let go of them.
  if (before_ && before_->leader.id != 0 && before_->stored_state != RunState::queued &&
      !in_line_) {
    engine.collect(*before_);
  } else if (new_excuse || !in_line_) {
    wait_in_line(*run, blocked);
  }
  if (new_excuse) services_.observer.notice(this->run(), "waiting for " + excuse);
}

std::optional<Run> Applicant::current(Engine& engine) {
  Ledger& ledger = services_.ledger;
  if (run() == 0) {
    if (const auto known = known_key(ledger, draft_)) {
      state_ = Taken{known->run};
      return std::nullopt;
    }
    draft_.run.recipe = ledger.runs().add_recipe(blueprint_.recipe);
    return draft_.run;
  }

  auto latest = ledger.runs().find(run());
  if (in_line_ && latest && !still_ours(*latest)) {
    // It was cancelled while it waited, and another process may have resumed it since.
    const bool cancelled = latest->ended || latest->leader.id == ledger.self().id;
    if (cancelled && !latest->ended) engine.collect(*latest);
    state_ = cancelled ? State{Entered{run()}} : State{Taken{run()}};
    return std::nullopt;
  }
  if (terms_.retake && !in_line_ && latest) return retaken(engine, *latest);
  if (!latest || (!in_line_ && (!can_resume(*latest, !draft_.redo.empty()) ||
                                (latest->ended && !terms_.reopen_ended)))) {
    state_ = Taken{run()};
    return std::nullopt;
  }
  if (!resuming_) return latest;
  if (!in_line_) before_ = latest;
  return reopened(*latest, draft_, ledger.runs().add_recipe(blueprint_.recipe),
                  services_.machine.time());
}

std::optional<Run> Applicant::retaken(Engine& engine, const Run& latest) {
  Ledger& ledger = services_.ledger;
  const bool entered = latest.stored_state != RunState::queued;
  const bool ours = (!latest.leader_alive || latest.leader.id == ledger.self().id) &&
                    !latest.ended && latest.recipe == ledger.runs().add_recipe(blueprint_.recipe);
  if (ours && latest.stored_state == RunState::cancelling) {
    engine.collect(latest);
    state_ = Entered{run()};
    return std::nullopt;
  }
  // Going on with it could undo the work of a later run.
  if (!ours || (entered && later_holder(ledger, latest, draft_.locks))) {
    state_ = Taken{run()};
    return std::nullopt;
  }
  before_ = latest;
  if (entered) {
    resuming_ = false;
    deadline_ = {};
  }
  return latest;
}

bool Applicant::still_ours(const Run& latest) const {
  return latest.stored_state == RunState::queued && latest.leader.id == services_.ledger.self().id;
}

void Applicant::enter(Engine& engine, Admitted admitted) {
  const RunId id = admitted.run.id;
  if (run() == 0) bind_key(services_.ledger, draft_, id);
  if (resuming_) reopen_jobs(services_.ledger, admitted.run, draft_);
  draft_.run.id = id;
  state_ = Entered{id};
  engine.lead(std::move(admitted));
}

void Applicant::wait_in_line(Run run, const Blocked& blocked) {
  Ledger& ledger = services_.ledger;
  run.stored_state = RunState::queued;
  run.leader = ledger.self();
  run.wait = {blocked.outside_wait()};
  if (run.id == 0) {
    draft_.run.id = run.id = ledger.runs().add(run);
    bind_key(ledger, draft_, run.id);
  } else {
    ledger.runs().update(run);
  }
  if (!std::exchange(in_line_, true)) {
    ledger.locks().leave_lines(run.id);
    ledger.locks().line_up(run, draft_.locks);
  }
}

void Applicant::give_up(Blocked blocked) {
  state_ = std::move(blocked);
  if (!in_line_) return;
  services_.ledger.begin();
  const auto latest = services_.ledger.runs().find(run());
  if (!latest || !still_ours(*latest)) return;
  services_.ledger.locks().leave_lines(run());
  if (latest->served) {
    hand_to_queue(services_.ledger, *latest, draft_.locks);
  } else if (before_) {
    services_.ledger.runs().update(*before_);
  } else {
    services_.ledger.runs().retract(run());
  }
}

}  // namespace holdfast
