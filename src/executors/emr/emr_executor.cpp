#include "executors/emr/emr_executor.h"

#include "executors/emr/pool.h"
#include "executors/emr/standing.h"

namespace holdfast {
namespace {

constexpr std::size_t kNotableUpload = 1U << 20U;
constexpr int kPoolAppetite = 4 * aws::kMostActiveSteps;

}  // namespace

EmrExecutor::EmrExecutor(ExecutorSpec spec, aws::Emr& emr, JobStore& store, std::string lease_key)
    : spec_(std::move(spec)),
      site_(spec_.site()),
      emr_(emr),
      worker_(store),
      clusters_(emr, spec_.poll_interval, reports_) {
  if (spec_.emr.pool.empty()) {
    fleet_ = std::make_unique<emr::Standing>(emr, spec_, clusters_);
  } else {
    fleet_ = std::make_unique<emr::Pool>(emr, spec_, clusters_, std::move(lease_key));
  }
}

int EmrExecutor::appetite() const {
  return spec_.emr.pool.empty() ? aws::kMostActiveSteps : kPoolAppetite;
}

void EmrExecutor::submit(const std::vector<Ticket>& tickets) {
  try {
    worker_.provide(emr_.now());
    for (const Ticket& ticket : tickets) line_.add(ticket, worker_.store().progress().puts);
  } catch (const Error& error) {
    for (const Ticket& ticket : tickets) reports_.push_back({ticket.token, news::Broken{error}});
  }
}

void EmrExecutor::watch(const Ticket& ticket, const std::string& owner) {
  const Token& token = ticket.token;

  const std::string cluster = RemoteOwner::parse(owner).venue;
  if (!cluster.starts_with("j-")) {
    if (sought_.empty()) sought_since_ = emr_.now();
    sought_.insert(token);
    line_.expect(token);
    search_trouble_.clear();
    return;
  }
  sought_.erase(token);
  line_.arrive(token);
  line_.forget(token);
  for (const auto& [id, other] : clusters_.all()) {
    if (id != cluster) other->watch.forget(token);
  }
  clusters_.get(cluster)->watch.watch(token, owner);
}

void EmrExecutor::abandon(const Token& token) {
  line_.abandon(token);
  for (const auto& [id, cluster] : clusters_.all()) cluster->abandon(token);
}

void EmrExecutor::forget(const Token& token) {
  worker_.forget(token);
  line_.forget(token);
  if (!line_.in_transit(token)) sought_.erase(token);
  for (const auto& [id, cluster] : clusters_.all()) cluster->watch.forget(token);
}

std::vector<Report> EmrExecutor::poll() {
  clusters_.tick();
  batches_.remove_if([&](Batch& batch) { return !follow(batch); });
  if (!sought_.empty()) search();
  worker_.send_stops();
  send();
  return std::exchange(reports_, {});
}

void EmrExecutor::send() {
  const StoreProgress store = worker_.store().progress();
  line_.stored(store.stored);
  const auto demand = static_cast<int>(line_.packs());
  emr::Placement placement = fleet_->place(demand);
  if (demand == 0 && !store.trouble.empty()) {
    placement.rest = news::Held{fmt::format("the job store ({})", store.trouble)};
  } else if (demand == 0 && store.waiting_bytes > kNotableUpload) {
    placement.rest = news::Held{"files to be uploaded"};
  }

  for (const auto& [cluster, most, deadline] : placement.offers) {
    Batch& batch =
        batches_.emplace_back(Batch{cluster, line_.take(static_cast<std::size_t>(most))});
    std::vector<aws::Step> steps;
    steps.reserve(batch.packs.size());
    for (const Pack& pack : batch.packs)
      steps.push_back(emr::make_step(worker_.command(cluster->facts.id), tokens_of(pack)));
    cluster->sending(static_cast<int>(steps.size()));
    emr_.add_steps(cluster->facts.id, steps, deadline, batch.call.expect());
  }
  // An empty reason is for the moments between others, and would only make `status` flicker.
  if (const auto* held = std::get_if<news::Held>(&placement.rest);
      held == nullptr || !held->what.empty()) {
    line_.tell(placement.rest);
  }
}

bool EmrExecutor::follow(Batch& batch) {
  if (batch.lost) return look_for(batch);
  const auto result = batch.call.take();
  if (!result) return true;
  const auto* ids = std::get_if<Strings>(&*result);
  if (ids != nullptr) {
    deliver(batch, [&](std::size_t pack) {
      return ids->size() == batch.packs.size() ? (*ids)[pack] : "";
    });
    return false;
  }

  const auto& failure = std::get<aws::Failure>(*result);
  if (failure.kind == aws::Failure::Kind::unknown) {
    batch.lost = emr_.now();
    batch.look_from = *batch.lost + kLookInterval / 4;
    line_.doubt(batch.packs,
                fmt::format("EMR to show whether it took the step ({})", failure.describe()));
    return true;
  }
  line_.put_back(std::move(batch.packs));
  batch.cluster->sent(&failure);
  if (failure.kind == aws::Failure::Kind::throttled) {
    line_.tell(news::Deferred{true, failure.describe()});
  }
  return false;
}

bool EmrExecutor::look_for(Batch& batch) {
  emr::Tenancy& cluster = *batch.cluster;
  const auto* listing = cluster.facts.active_steps.since(batch.look_from);
  const aws::Failure* trouble = cluster.facts.active_steps.trouble();
  if (listing == nullptr && (trouble == nullptr || !trouble->refused())) return true;
  cluster.watch.tick();
  const auto step_of_pack = [&](std::size_t pack) {
    const emr::Sighting* seen = cluster.watch.sighting(batch.packs[pack].front().token());
    return seen != nullptr ? seen->step.id : "";
  };
  // EMR takes all the steps of a call or none. One that has a verdict has most likely run.
  const auto shows = [&](const Pack& pack) {
    const Token& token = pack.front().token();
    return cluster.watch.sighting(token) != nullptr || !line_.in_transit(token);
  };
  if (listing != nullptr && std::ranges::any_of(batch.packs, shows)) {
    deliver(batch, step_of_pack);
    return false;
  }
  if (emr_.now() < *batch.lost + kLongestLook) {
    batch.look_from = emr_.now() + kLookInterval;
    return true;
  }
  line_.put_back(std::move(batch.packs));
  cluster.sending(0);
  return false;
}

void EmrExecutor::deliver(Batch& batch,
                          const std::function<std::string(std::size_t)>& step_of_pack) {
  batch.cluster->sent(nullptr);
  for (std::size_t i = 0; i < batch.packs.size(); ++i) {
    for (const Passenger& passenger : batch.packs[i]) {
      settle(passenger.token(), *batch.cluster, step_of_pack(i), batch.packs[i].size());
    }
  }
}

void EmrExecutor::settle(const Token& token, emr::Tenancy& cluster, const std::string& step,
                         std::size_t sharing) {
  const auto fate = line_.arrive(token);
  if (!fate) return;
  cluster.watch.track(token, step, sharing);
  if (fate->abandoned) cluster.abandon(token);
  if (!fate->wanted) cluster.watch.forget(token);
}

bool EmrExecutor::list_haunts() {
  const auto haunts = fleet_->haunts(sought_since_);
  if (!haunts) return false;
  bool listed = true;
  // A refusal will not pass, so there is nothing to wait for.
  const auto note = [&](const aws::Failure* trouble) {
    if (trouble != nullptr && trouble->refused()) return;
    listed = false;
    if (trouble == nullptr || search_trouble_ == trouble->describe()) return;
    search_trouble_ = trouble->describe();
    for (const Token& token : sought_) {
      reports_.push_back(
          {token, news::Unknown{fmt::format("EMR to list steps ({})", search_trouble_)}});
    }
  };
  if (const auto* ids = std::get_if<Strings>(&*haunts)) {
    for (const std::string& id : *ids) searched_.insert(clusters_.get(id));
  } else {
    note(&std::get<aws::Failure>(*haunts));
  }
  for (const auto& cluster : searched_) {
    auto& steps = cluster->facts.active_steps;
    if (steps.since(sought_since_) == nullptr) note(steps.trouble());
  }
  return listed;
}

// To find no trace of an attempt proves nothing, but the engine fences it before it concludes.
void EmrExecutor::search() {
  if (!list_haunts()) return;
  for (const auto& cluster : searched_) cluster->watch.tick();
  for (const Token& token : std::exchange(sought_, {})) {
    const auto has_it = [&](const auto& cluster) {
      return cluster->watch.sighting(token) != nullptr;
    };
    if (const auto found = std::ranges::find_if(searched_, has_it); found != searched_.end()) {
      const emr::Sighting& seen = *(*found)->watch.sighting(token);
      settle(token, **found, seen.step.id, seen.sharing);
    } else if (line_.arrive(token)) {
      reports_.push_back({token, news::Ended{}});
    }
  }
  searched_.clear();
}

Instant EmrExecutor::next_poll() const {
  if (!reports_.empty()) return {};
  const bool idle = line_.idle() && std::ranges::all_of(clusters_.all(), [](const auto& entry) {
                      return entry.second->idle();
                    });
  return idle && !fleet_->busy() ? kNever : emr_.now() + kRemoteTick;
}

bool EmrExecutor::wind_down() {
  fleet_->close();
  poll();
  return next_poll() == kNever;
}

}  // namespace holdfast
