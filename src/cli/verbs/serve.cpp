#include <array>
#include <csignal>

#include "base/host.h"
#include "base/message.h"
#include "cli/leadership.h"
#include "cli/narrator.h"
#include "cli/sources.h"
#include "cli/verbs/verbs.h"
#include "engine/server.h"

namespace holdfast::verbs {
namespace {

constexpr std::size_t kMostRuns = 10'000;
constexpr Duration kFullDiskPause = 1s;
// A `serve` that was killed a moment ago may not have died yet.
constexpr Duration kTimeToDie = 500ms;

// False if a signal came.
bool pause(Signals& signals, Duration length) {
  std::array<pollfd, 1> source{{{signals.fd(), POLLIN}}};
  wait_for(source, steady_now() + length);
  return !signals.take();
}

// Until a signal or, with --until-idle, an empty queue.
void lead_queue(Project& project, Narrator& narrator, Sources& sources, Signals& signals) {
  SqlLedger& ledger = project.ledger(true);
  for (const Instant deadline = steady_now() + kTimeToDie; !ledger.become_server();) {
    if (steady_now() > deadline) {
      throw Error{Exit::locked, fmt::format("another serve is running on {}, and one is enough",
                                            project.state_directory())};
    }
    if (!pause(signals, 10ms)) return;
  }
  RunOptions options = project.run_options();
  Leadership leadership{project, narrator, std::exchange(options.slots, std::nullopt)};
  Engine& engine = leadership.engine();
  // Each run under way holds a descriptor for its lock file.
  Server server{leadership.services(), options, std::min(kMostRuns, most_descriptors())};
  const bool until_idle = project.settings().flag("until-idle");

  while (true) {
    // Before the turn, so that it sees all that a reader has stored if that is done.
    if (sources.tend()) server.wake();
    const Instant next = engine.turn(server);
    if (until_idle && sources.drained() && server.idle(engine)) return;
    const auto wakeup =
        leadership.sleep(std::min(next, sources.next_event()), signals, sources.descriptors());
    if (wakeup.signal) break;
    if (wakeup.doorbell) {
      engine.refresh_soon();
      server.wake();
    }
  }
  try {
    // So that the signal still counts if the ledger does not answer.
    std::ignore = raise(SIGTERM);
    engine.commit();
  } catch (const LedgerOutage&) {
    // The receipts are still in the job store, for the next leader.
    return;
  }
}

}  // namespace

Exit serve(Project& project) {
  if (!file_info(project.state_directory()) && !project.settings().text("state-dir")) {
    // Serving a directory with no project in it is surely a mistake.
    project.file();
  }
  Signals signals{{SIGINT, SIGTERM}};
  Screen screen;
  Narrator narrator{screen, project.quiet() ? Narrator::Style::failed_runs : Narrator::Style::runs};
  Sources sources{project, narrator, project.settings().flag("until-idle")};
  // Nothing is assumed of a write that failed. The leader is dropped, and a new one recovers from
  // what is on disk, just as after a crash.
  for (std::string last_complaint;;) {
    try {
      lead_queue(project, narrator, sources, signals);
      break;
    } catch (const LedgerOutage& outage) {
      say(fmt::format("{}; its runs are taken up again once it answers", outage.what()));
      continue;
    } catch (const Error& error) {
      if (error.cause() == EINTR) break;
      if (!error.disk_full()) throw;
      if (std::exchange(last_complaint, error.what()) != error.what()) {
        say(fmt::format("{}; waiting for room", error.what()));
      }
    }
    project.close_ledger();
    if (!pause(signals, kFullDiskPause)) break;
  }
  return project.settings().flag("until-idle") && narrator.any_run_failed() ? Exit::job_failed
                                                                            : Exit::ok;
}

}  // namespace holdfast::verbs
