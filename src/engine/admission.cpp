#include "engine/admission.h"

#include <limits>
#include <map>

namespace holdfast {
namespace {

std::string subject(const Strings& names) {
  return fmt::format("{} {}", join_some(names), names.size() == 1 ? "is" : "are");
}

std::string describe_obstacle(const Obstacle& obstacle) {
  const Run& run = obstacle.run;
  if (!obstacle.held_since) {
    return fmt::format("{} awaited by run {}, which is ahead in line", subject(obstacle.names),
                       run.id);
  }
  const std::string leader = run.leader_alive
                                 ? run.leader.describe()
                                 : "its leader is gone, but its jobs may still be running";
  return fmt::format("{} locked by run {} ({}, since {})", subject(obstacle.names), run.id, leader,
                     format_local(*obstacle.held_since));
}

}  // namespace

std::string Blocked::describe() const {
  if (!host.empty()) {
    return fmt::format(
        "a job of run {} may still be running on {}; resume it there, or use cancel --assume-dead",
        obstacles.at(0).run.id, host);
  }
  if (foreign) {
    return fmt::format("{} locked by pid {} (lock file {}, since {})", subject(foreign->names),
                       printable(foreign->pid), foreign->path, format_local(foreign->since));
  }
  constexpr std::size_t kMostShown = 5;
  Strings parts;
  for (const Obstacle& obstacle : obstacles) {
    if (parts.size() < kMostShown) parts.push_back(describe_obstacle(obstacle));
  }
  return join(parts, "; ");
}

std::vector<Obstacle> find_obstacles(Ledger& ledger, const Run& run, const Strings& names) {
  LockBook& locks = ledger.locks();
  const Rank rank{run.rank().negated_priority,
                  run.id == 0 ? std::numeric_limits<RunId>::max() : run.id};
  const bool served_too = ledger.has_server();
  std::map<RunId, Obstacle> holders;
  std::map<RunId, Obstacle> waiters;
  bool holds_some = false;
  for (const auto& name : names) {
    if (const auto tenure = locks.tenure(name); tenure && tenure->held) {
      holds_some = holds_some || tenure->run == run.id;
      if (tenure->run == run.id) continue;
      holders[tenure->run].names.push_back(name);
      holders[tenure->run].held_since = tenure->since;
    } else if (const auto first = locks.first_in_line(name, served_too); first && *first < rank) {
      waiters[first->run].names.push_back(name);
    }
  }
  // Those in line may be waiting for what this run holds, so it must not wait for them.
  if (!holds_some) holders.merge(waiters);
  std::vector<Obstacle> obstacles;
  for (auto& [id, obstacle] : holders) {
    obstacle.run = ledger.runs().find(id).value();
    obstacles.push_back(std::move(obstacle));
  }
  return obstacles;
}

std::variant<std::unique_ptr<LockFile>, Blocked> take_lock_file(const Services& services,
                                                                const Run& run,
                                                                const Strings& names) {
  ensure(services.ledger.in_transaction());
  if (auto obstacles = find_obstacles(services.ledger, run, names); !obstacles.empty()) {
    return Blocked{std::move(obstacles)};
  }
  services.machine.job_store(run.options, nullptr).prepare();
  if (names.empty()) return nullptr;
  auto taken = services.lock_files.take(run, names);
  if (auto* foreign = std::get_if<ForeignLock>(&taken)) return Blocked{{}, std::move(*foreign)};
  return std::get<std::unique_ptr<LockFile>>(std::move(taken));
}

std::variant<Admitted, Blocked> admit(const Services& services, Run run,
                                      std::shared_ptr<const Plan> plan, const Strings& names) {
  Ledger& ledger = services.ledger;
  for (const Attempt& attempt : ledger.shared() && run.started ? ledger.jobs().open_attempts(run.id)
                                                               : std::vector<Attempt>{}) {
    if (attempt.verdict || attempt.executor != kLocalExecutor || !ledger.from_elsewhere(attempt))
      continue;
    return Blocked{.obstacles = {{ledger.runs().find(run.id).value(), {}, run.started}},
                   .host = attempt.origin.host};
  }
  auto taken = take_lock_file(services, run, names);
  if (auto* blocked = std::get_if<Blocked>(&taken)) return std::move(*blocked);
  auto lock_file = std::get<std::unique_ptr<LockFile>>(std::move(taken));
  if (lock_file) run.lock_files = lock_file->identities();

  const Time now = services.machine.time();
  const bool fresh = !run.started && !run.resumed;
  run.stored_state = RunState::running;
  run.leader = ledger.self();
  run.leader_alive = true;
  run.started = run.started.value_or(now);
  run.wait = {};
  if (run.id == 0) {
    run.id = ledger.runs().add(run);
  } else {
    ledger.runs().update(run);
  }
  if (!fresh) {
    ledger.jobs().await(run.rank(), {});
    if (names.empty()) ledger.locks().leave_lines(run.id);
  }
  ledger.locks().hold(run.id, names, now);
  return Admitted{std::move(run), std::move(plan), std::move(lock_file), fresh};
}

}  // namespace holdfast
