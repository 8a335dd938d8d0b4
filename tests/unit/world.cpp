#include "world.h"

#include <algorithm>

#include "engine/queue.h"
#include "engine/server.h"
#include "pipeline/read_file.h"
#include "report/describe.h"
#include "report/run_report.h"

namespace holdfast {
namespace {

constexpr const char* kFile = "/project/holdfast.yaml";

}  // namespace

struct World::Process {
  Process(const AnyLedger& place, FakeMachine& machine, FakeCluster& cluster, LaneLimits limits)
      : connection(place.open()),
        ledger(*connection),
        services{machine, ledger, machine, observer},
        engine(services, cluster, limits) {}

  std::unique_ptr<SqlLedger> connection;
  SqlLedger& ledger;
  Observer observer;
  Services services;
  Engine engine;
  std::unique_ptr<RunSource> source;
};

World::World(std::string_view pipeline_file) : file_(parse_pipeline_file(pipeline_file, kFile)) {}

World::Process& World::start_leader() {
  kill_leader();
  leader_ = std::make_shared<Process>(place_, machine, cluster, limits);
  return *leader_;
}

void World::kill_leader() {
  leader_.reset();
  cluster.lose_leader();
}

void World::apply(Draft draft) {
  Process& leader = start_leader();
  leader.source = std::make_unique<Applicant>(leader.services, *blueprint_, std::move(draft),
                                              Applicant::Terms{});
  advance(0s);
}

void World::run(const Strings& targets, RunOptions options) {
  blueprint_ = std::make_unique<Blueprint>(file_, kFile, targets);
  apply(draft_run(*blueprint_, {.options = std::move(options), .created = machine.time()}));
}

void World::resume(RunId id) {
  kill_leader();
  Run run = ledger_.runs().find(id).value();
  blueprint_ = std::make_unique<Blueprint>(file_, kFile, run.targets);
  apply(redraft_run(*blueprint_, std::move(run)));
}

void World::serve() {
  Process& leader = start_leader();
  ensure(leader.ledger.become_server());
  leader.source = std::make_unique<Server>(leader.services, RunOptions{}, 10'000);
  advance(0s);
}

RunId World::submit(const Strings& targets, int priority, Params params) {
  const Blueprint blueprint{file_, kFile, targets};
  const Run request{.params = std::move(params), .priority = priority, .created = machine.time()};
  const RunId id =
      enqueue(ledger_, ledger_.runs().add_recipe(blueprint.recipe), draft_run(blueprint, request));
  ledger_.commit();
  wake_server();
  return id;
}

void World::cancel(RunId id, bool assume_dead) {
  request_cancel(ledger_, id, assume_dead, machine.time());
  ledger_.commit();
  wake_server();
}

void World::wake_server() {
  if (auto* server = leader_ ? dynamic_cast<Server*>(leader_->source.get()) : nullptr) {
    server->wake();
    leader_->engine.refresh_soon();
  }
}

void World::advance(Duration duration) {
  const Instant end = machine.clock + duration;
  for (int turns_without_time = 0;;) {
    cluster.step();
    Instant next = leader_ ? leader_->engine.turn(*leader_->source) : kNever;
    next = std::min(next, cluster.next_end());
    if (next > end) break;
    turns_without_time = next > machine.clock ? 0 : turns_without_time + 1;
    // An engine that asks for turn after turn with no time passing would spin in real life.
    ensure(turns_without_time < 100'000);
    machine.clock = std::max(machine.clock, next);
  }
  machine.clock = end;
}

RunState World::state(RunId id) { return ledger_.runs().find(id).value().state(); }

std::vector<Job> World::jobs(RunId id) {
  std::vector<Job> all;
  Reporter{&ledger_, [](const Run&, const Attempt&) { return Reporter::Sighting{}; }}.each_job(
      ledger_.runs().find(id).value(), [&](const Action*, const Job& job) { all.push_back(job); });
  return all;
}

Job World::job(const std::string& label, RunId id) {
  const std::vector<Job> all = jobs(id);
  const auto found =
      std::ranges::find(all, label, [](const Job& job) { return job_label(job.key); });
  ensure(found != all.end());
  return *found;
}

bool World::locked(const std::string& name) {
  return ledger_.locks().tenure(name).value_or(Tenure{}).held;
}

bool World::refused() const {
  return std::holds_alternative<Blocked>(dynamic_cast<Applicant&>(*leader_->source).state());
}

std::ptrdiff_t World::starts(const std::string& label) const {
  return std::ranges::count(cluster.started, label);
}

}  // namespace holdfast
