#include "cli/foreground.h"

#include <csignal>

#include "base/message.h"
#include "cli/leadership.h"
#include "cli/narrator.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "engine/applicant.h"
#include "engine/queue.h"

namespace holdfast {
namespace {

Duration patience_of(const Settings& settings) {
  const auto text = settings.text("wait");
  if (!text) return 0s;
  if (const auto duration = parse_duration(*text)) return *duration;
  const auto on = parse_boolean(*text);
  if (!on) throw settings.wrong("wait", kDurationForms);
  return *on ? kLongestDuration : 0s;
}

Error refusal(const Project& project, const Blocked& blocked, Duration patience) {
  const std::string see = project.command(
      blocked.obstacles.empty() ? "locks" : fmt::format("status {}", blocked.obstacles[0].run.id));
  const std::string advice = patience == 0s
                                 ? "Wait with --wait, or see"
                                 : fmt::format("Gave up after {}; see", format_duration(patience));
  return {Exit::locked, fmt::format("{}. {}: {}", blocked.describe(), advice, see)};
}

// Ctrl-C and TERM. One whose transaction is lost is acted on again.
struct Interrupts {
  Signals signals{{SIGINT, SIGTERM}};
  int taken = 0;
  int acted_on = 0;
};

// Turns the engine until the applicant's run has ended, or will not start. False if a signal ended
// that early.
bool drive(Leadership& leadership, Applicant& applicant, Screen& screen, Interrupts& interrupts,
           bool show_progress, const std::function<void()>& on_start) {
  Engine& engine = leadership.engine();
  Ledger& ledger = leadership.services().ledger;

  Progress progress{screen};
  for (bool started = false;;) {
    Instant next = engine.turn(applicant);
    const bool pending = std::holds_alternative<Applicant::Pending>(applicant.state());
    const bool entered = std::holds_alternative<Applicant::Entered>(applicant.state());
    const LedRun* run = entered ? engine.find(applicant.run()) : nullptr;
    if (entered && !std::exchange(started, true)) on_start();
    if (!pending && run == nullptr) return true;
    if (run != nullptr && show_progress) next = std::min(next, progress.update(*run));

    if (interrupts.taken == interrupts.acted_on) {
      if (!leadership.sleep(next, interrupts.signals).signal) continue;
      ++interrupts.taken;
    }
    if (pending) {
      applicant.give_up();
    } else {
      request_cancel(ledger, applicant.run(), false, wall_now());
      engine.refresh_soon();
    }
    engine.commit();
    if (++interrupts.acted_on > 1 || pending) return false;
  }
}

// Whether the ledger has the applicant's run as it wrote it, rather than as it was `before`.
bool has_taken_effect(Ledger& ledger, const Applicant& applicant, const Run& before) {
  const auto run = ledger.runs().find(applicant.run());
  return run && (before.id == 0 ? run->created == before.created : run->resumed != before.resumed);
}

// Whether its run lost this leader with its lease.
bool was_taken_for_dead(Ledger& ledger, const Applicant& applicant) {
  if (!ledger.shared() || !std::holds_alternative<Applicant::Entered>(applicant.state()))
    return false;
  const auto run = ledger.runs().find(applicant.run());
  return run && run->state() == RunState::interrupted;
}

}  // namespace

Error occupied(const Project& project, const Run& run) {
  const std::string verb = run.state() == RunState::cancelling ? "cancel" : "wait";
  const std::string leader = run.leader_alive ? fmt::format(" ({})", run.leader.describe()) : "";
  return {Exit::locked,
          fmt::format("run {} is {}{}. Follow it with: {}", run.id, name_of(run.state()), leader,
                      project.command(fmt::format("{} {}", verb, run.id)))};
}

Foreground::Foreground(Project& project)
    : project_(project), patience_(patience_of(project.settings())) {
  if (!project.settings().flag("detach")) return;
  project.close_ledger();
  detachment_.emplace();
}

Led Foreground::lead(const Blueprint& blueprint, Draft draft, bool reopen_ended) {
  const bool silent = project_.quiet() || detachment_;
  Screen screen;
  Narrator narrator{screen, silent ? Narrator::Style::silent : Narrator::Style::actions};
  auto interrupts = std::make_unique<Interrupts>();
  std::optional<Applicant> applicant;
  bool finished = true;
  Applicant::Terms terms{patience_, reopen_ended};
  while (true) {
    try {
      Leadership leadership{project_, narrator, draft.run.options.slots};
      applicant.emplace(leadership.services(), blueprint, draft, terms);
      finished = drive(leadership, *applicant, screen, *interrupts, !silent, [&] {
        if (!detachment_) return;
        print_run_id(project_, applicant->run());
        std::exchange(detachment_, std::nullopt)->leave();
      });
      if (!finished || !was_taken_for_dead(project_.ledger(), *applicant)) break;
    } catch (const LedgerOutage& outage) {
      say(fmt::format("{}; jobs go on meanwhile", outage.what()));
      if (!terms.retake && !has_taken_effect(project_.ledger(), *applicant, draft.run)) continue;
    }
    terms.retake = true;
    draft.run.id = applicant->run();
  }
  interrupts.reset();
  screen.show({});
  if (const auto* taken = std::get_if<Applicant::Taken>(&applicant->state());
      taken != nullptr && !terms.retake) {
    return {taken->run};
  }
  if (const auto* blocked = std::get_if<Blocked>(&applicant->state())) {
    if (!finished) return {applicant->run(), Exit::cancelled};
    throw refusal(project_, *blocked, patience_);
  }
  if (!finished) {
    throw Error{
        Exit::cancelled,
        fmt::format("run {} keeps its locks until its jobs have stopped. Confirm it with: {}",
                    applicant->run(),
                    project_.command(fmt::format("cancel {}", applicant->run())))};
  }
  return {applicant->run(),
          report_outcome(project_, await_run(project_, applicant->run(), kNever))};
}

}  // namespace holdfast
