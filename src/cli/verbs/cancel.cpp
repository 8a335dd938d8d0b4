#include <csignal>

#include "base/message.h"
#include "cli/leadership.h"
#include "cli/narrator.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "cli/verbs/verbs.h"
#include "engine/queue.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

// Sees cancelled runs to their end, collecting those that have, or come to have, no leader.
class Canceller final : public RunSource {
 public:
  Canceller(const Services& services, std::vector<RunId> pending)
      : services_(services), pending_(std::move(pending)) {}

  void tend(Engine& engine) override {
    const bool slow = steady_now() >= notice_at_;
    if (slow) notice_at_ = kNever;
    std::erase_if(pending_, [&](RunId id) {
      const auto run = services_.ledger.runs().find(id);
      if (!run || run->stored_state != RunState::cancelling) return true;
      if (!run->leader_alive) {
        engine.collect(*run);
      } else if (slow && run->ending == Ending::cancelled) {
        services_.observer.notice(id, "its jobs have stopped; waiting for its finally hooks");
      } else if (slow) {
        services_.observer.notice(
            id, fmt::format("waiting for its leader ({}) to stop its jobs; if it is suspended, "
                            "continue or kill it",
                            run->leader.describe()));
      }
      return false;
    });
  }
  [[nodiscard]] Instant next_event() const override { return steady_now() + 20ms; }
  [[nodiscard]] bool done() const { return pending_.empty(); }

 private:
  Services services_;
  Instant notice_at_ = steady_now() + 2s;
  std::vector<RunId> pending_;
};

void see_through(Project& project, std::vector<RunId> ids) {
  Signals signals{{SIGINT, SIGTERM}};
  Screen screen;
  Narrator narrator{screen, project.quiet() ? Narrator::Style::silent : Narrator::Style::runs};
  Leadership leadership{project, narrator, std::nullopt};
  Canceller canceller{leadership.services(), std::move(ids)};
  while (true) {
    const Instant next = leadership.engine().turn(canceller);
    if (canceller.done()) return;
    if (leadership.sleep(next, signals).signal) {
      throw Error{Exit::cancelled, "the cancel is on record, but not yet confirmed"};
    }
  }
}

void report(Project& project, const std::vector<RunId>& ids, const std::set<RunId>& already_over) {
  std::optional<JsonArray> runs;
  if (project.json()) runs.emplace();
  for (const RunId id : ids) {
    const auto run = project.ledger().runs().find(id);
    if (!run) continue;
    if (runs) {
      runs->add(dump(run_json(*run, {})));
    } else if (!project.quiet()) {
      print_line(fmt::format("run {} {}{}", id,
                             already_over.contains(id) ? "had already ended: " : "",
                             name_of(run->state())));
    }
  }
  if (runs) runs->close();
}

struct Requested {
  std::vector<RunId> ids;
  std::vector<RunId> stopping;
  std::set<RunId> already_over;
};

Requested request(Project& project) {
  // In one transaction, so that `--state queued` stops no run that has started meanwhile.
  SqlLedger* ledger = project.existing_ledger();
  if (ledger != nullptr) ledger->begin();
  const auto selected = selected_runs(project);
  if (!selected) {
    throw usage_error("name the runs to cancel, or select them with --state, --target or --since");
  }
  Requested requested;
  auto& [ids, stopping, already_over] = requested;
  const Time now = wall_now();
  for (const RunId id : *selected) {
    const auto run =
        request_cancel(project.ledger(), id, project.settings().flag("assume-dead"), now);
    const bool over = !run || (run->ended && *run->ended != now);
    if (over && project.operands().empty()) continue;
    ids.push_back(id);
    if (over) already_over.insert(id);
    if (run && !run->ended) stopping.push_back(id);
  }
  if (ledger != nullptr) ledger->commit();
  return requested;
}

}  // namespace

Exit cancel(Project& project) {
  const Requested requested = outlast_outages([&] { return request(project); });
  const auto& [ids, stopping, already_over] = requested;
  if (ids.empty() && !project.quiet()) {
    say(fmt::format("no run in {} that could be cancelled matches", project.ledger_name()));
  }
  if (!stopping.empty()) outlast_outages([&] { see_through(project, requested.stopping); });
  report(project, ids, already_over);
  return Exit::ok;
}

}  // namespace holdfast::verbs
