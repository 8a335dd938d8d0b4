#include "executors/slurm/slurm_executor.h"

#include <algorithm>

namespace holdfast {
namespace {

using Bytes = std::optional<std::string>;
using Kind = slurm::Submission::Kind;

constexpr std::string_view kNamePrefix = "holdfast-";

// sbatch sleeps at least this long before it tries a full controller again.
constexpr Duration kShortestSleep = 900ms;
constexpr int kLargestAppetite = 10'000;

// A job's name is the prefix, its first token and a number. Its manifest goes by the last two.
std::string manifest_name(const std::string& job_name) {
  return job_name.substr(kNamePrefix.size());
}

}  // namespace

SlurmExecutor::SlurmExecutor(ExecutorSpec spec,
                             std::function<JobStore&(const std::string&)> store_at)
    : spec_(std::move(spec)),
      site_(spec_.site()),
      store_at_(std::move(store_at)),
      queue_(spec_.poll_interval, reports_),
      quota_(spec_.slurm.max_queued) {}

int SlurmExecutor::appetite() const {
  return std::clamp(spec_.slurm.max_queued, SlurmSpec{}.max_queued, kLargestAppetite);
}

RemoteWorker& SlurmExecutor::worker_in(const std::string& store) {
  return workers_.try_emplace(store, store_at_(store)).first->second;
}

void SlurmExecutor::submit(const std::vector<Ticket>& tickets) {
  for (const Ticket& ticket : tickets) {
    worker_of_[ticket.token] = &worker_in(ticket.store);
    line_.add(ticket);
  }
}

void SlurmExecutor::watch(const Ticket& ticket, const std::string& owner) {
  const Token& token = ticket.token;
  const bool adopted = worker_of_.emplace(token, &worker_in(ticket.store)).second;
  const bool claimed = owner.starts_with(kNamePrefix);
  if (claimed && !adopted && !sought_.contains(token)) {
    line_.arrive(token);
    line_.forget(token);
    queue_.watch(token, owner);
    return;
  }
  if (sought_.empty()) sought_since_ = steady_now();
  sought_[token] = claimed ? owner : "";
  line_.expect(token);
  search_trouble_.clear();
}

void SlurmExecutor::let_go(const Token& token) {
  left_behind_.insert(queue_.place_of(token).name);
  if (launch_) left_behind_.insert(launch_->name);
  forget(token);
}

// scancel is quicker, but cannot single out one job of a pack.
void SlurmExecutor::stop(const Token& token) {
  if (const auto worker = worker_of_.find(token); worker != worker_of_.end())
    worker->second->stop(token);
  abandon(token);
}

void SlurmExecutor::abandon(const Token& token) {
  line_.abandon(token);
  queue_.stop(token);
}

void SlurmExecutor::forget(const Token& token) {
  if (const auto worker = worker_of_.extract(token)) worker.mapped()->forget(token);
  queue_.forget(token);
  line_.forget(token);
  if (!line_.in_transit(token)) sought_.erase(token);
}

std::vector<Report> SlurmExecutor::poll() {
  queue_.tick();
  if (launch_ && !follow(*launch_)) launch_.reset();
  if (!sought_.empty()) search();
  for (auto& [store, worker] : workers_) worker.send_stops();
  try {
    if (!line_.empty() && !launch_ && sought_.empty()) launch();
  } catch (const Error& error) {
    if (launch_) line_.put_back(std::move(launch_->packs));
    launch_.reset();
    line_.tell(news::Broken{error});
  }
  tidy_manifests();
  return std::exchange(reports_, {});
}

void SlurmExecutor::launch() {
  const Instant now = steady_now();
  const int queued = queue_.queued();
  const int target = quota_.target(now);
  const int room = target - queued;
  // Room that opens a job at a time is left to gather, so that it takes few commands to fill.
  const bool worthwhile = room >= std::min(static_cast<int>(line_.packs()), target / 4) ||
                          quota_.searching() || now >= last_launch_ + spec_.poll_interval;
  if (room <= 0 || !worthwhile) {
    line_.tell(news::Held{fmt::format("room in Slurm's queue ({})",
                                      target < spec_.slurm.max_queued ? limit_ : "max_queued"),
                          true});
    return;
  }

  const Ticket first = line_.front();
  RemoteWorker& worker = worker_in(first.store);
  worker.provide(now);
  last_launch_ = now;
  Launch& launch = launch_.emplace(
      Launch{.name = fmt::format("{}{}-{}", kNamePrefix, first.token, ++launches_),
             .store = first.store,
             .packs = line_.take(std::min(static_cast<std::size_t>(room), largest_array_), true),
             .queued = queued,
             .seen_awake = now});
  std::vector<Strings> tasks;
  std::string manifest;
  for (const Pack& pack : launch.packs)
    manifest += join(tasks.emplace_back(tokens_of(pack)), " ") + "\n";
  worker.store().put(Part::manifest, manifest_name(launch.name), manifest);
  manifests_[launch.name] = launch.store;

  Strings words = slurm::sbatch_words(spec_.slurm, first.resources, tasks[0].size());
  std::ranges::move(slurm::launch_words(launch.name, tasks.size()), std::back_inserter(words));
  launch.sbatch = slurm::start(words, slurm::batch_script(worker.command(launch.name), tasks));
}

bool SlurmExecutor::follow(Launch& launch) {
  if (!launch.sbatch) return look_for(launch);
  if (const auto ending = launch.sbatch->poll())
    return conclude(launch, slurm::read_submission(*ending));
  const Instant now = steady_now();
  if (!slurm::sleeps_for_room(launch.sbatch->errors())) {
    launch.seen_awake = now;
    return true;
  }
  slurm::Submission submission = slurm::read_submission(launch.sbatch->kill());
  // Killed in its first sleep, it has certainly queued nothing.
  if (submission.kind == Kind::unknown && steady_now() < launch.seen_awake + kShortestSleep)
    submission.kind = Kind::full;
  return conclude(launch, submission);
}

bool SlurmExecutor::conclude(Launch& launch, const slurm::Submission& submission) {
  const auto& [kind, text] = submission;
  const int tasks = static_cast<int>(launch.packs.size());
  launch.sbatch.reset();
  if (kind == Kind::accepted) {
    deliver(launch, text);
  } else if (kind == Kind::unknown) {
    launch.lost = launch.look_from = steady_now();
    line_.doubt(launch.packs, fmt::format("Slurm to show whether it took the job ({})", text));
    return true;
  } else if (kind == Kind::full) {
    limit_ = text.substr(0, text.find(';'));
    quota_.refused(launch.queued, launch.queued + tasks, steady_now());
    line_.put_back(std::move(launch.packs));
    // No job of ours will end there and show room, so the engine is left to try again.
    if (launch.queued == 0 && tasks == 1) line_.tell(news::Deferred{false, limit_});
  } else if (kind == Kind::array_too_large && tasks > 1) {
    largest_array_ = launch.packs.size() / 2;
    line_.put_back(std::move(launch.packs));
  } else {
    const News news = kind == Kind::broken
                          ? News{news::Broken{broken_error("cannot use sbatch: {}", text)}}
                          : news::Rejected{"sbatch: " + text};
    for (const Pack& pack : launch.packs) {
      for (const Passenger& passenger : pack) {
        if (line_.arrive(passenger.token())) reports_.push_back({passenger.token(), news});
      }
    }
  }
  return false;
}

bool SlurmExecutor::look_for(Launch& launch) {
  const slurm::Queue* queue = queue_.since(launch.look_from);
  if (queue == nullptr) return true;
  if (const auto task = queue->find(launch.name); task != queue->end()) {
    deliver(launch, slurm::job_of(task->second.id));
    return false;
  }
  if (launch.look_from < launch.lost + kLongestLook) {
    launch.look_from = steady_now() + kLookInterval;
    return true;
  }
  line_.put_back(std::move(launch.packs));
  return false;
}

void SlurmExecutor::deliver(const Launch& launch, const std::string& job) {
  quota_.accepted(launch.queued + static_cast<int>(launch.packs.size()));
  for (std::size_t task = 0; task < launch.packs.size(); ++task) {
    const Pack& pack = launch.packs[task];
    const slurm::Place place{launch.name, slurm::task_id(job, task, launch.packs.size())};
    for (std::size_t i = 0; i < pack.size(); ++i) settle(pack[i].token(), place, i, pack.size());
  }
}

void SlurmExecutor::settle(const Token& token, const slurm::Place& place, std::size_t position,
                           std::size_t sharing) {
  const auto fate = line_.arrive(token);
  if (!fate) return;
  queue_.track(token, place, position, sharing, sought_.contains(token));
  if (fate->abandoned) queue_.stop(token);
  if (!fate->wanted) queue_.forget(token);
}

// To find no trace of an attempt proves nothing, but the engine fences it before it concludes.
void SlurmExecutor::search() {
  const slurm::Queue* queue = queue_.since(sought_since_);
  if (queue == nullptr) {
    if (queue_.trouble().empty() || queue_.trouble() == search_trouble_) return;
    search_trouble_ = queue_.trouble();
    for (const auto& [token, owner] : sought_)
      reports_.push_back({token, slurm::no_answer(search_trouble_)});
    return;
  }
  for (auto job = queue->begin(); job != queue->end(); job = queue->upper_bound(job->first)) {
    if (!job->first.starts_with(kNamePrefix) || !is_word(job->first, "-")) continue;
    for (auto& [location, worker] : workers_) search_job(job->first, *queue, worker.store());
  }
  for (const auto& [token, owner] : std::exchange(sought_, {})) {
    const auto unfound = line_.arrive(token);
    if (!worker_of_.contains(token)) continue;
    if (!owner.empty()) {
      queue_.watch(token, owner);
    } else if (unfound) {
      reports_.push_back({token, news::Ended{}});
    }
  }
}

void SlurmExecutor::search_job(const std::string& name, const slurm::Queue& queue,
                               JobStore& store) {
  const auto read = [&](Part part, const std::string& key) { return store.get(part, key, {}); };
  const auto answer = read(Part::manifest, manifest_name(name));
  const auto* manifest = std::get_if<Bytes>(&answer);
  if (manifest == nullptr || !*manifest) return;
  std::set<std::string> pending;
  for (auto [task, end] = queue.equal_range(name); task != end; ++task) {
    if (task->second.state == "PENDING") pending.insert(task->second.id);
  }
  const auto closed = [&](const Token& token) {
    const auto body = read(Part::body, token);
    return !sought_.contains(token) && std::holds_alternative<Bytes>(body) &&
           !std::get<Bytes>(body);
  };

  const std::string job = slurm::job_of(queue.find(name)->second.id);
  const auto tasks = static_cast<std::size_t>(std::ranges::count(**manifest, '\n'));
  std::string_view rest = **manifest;
  for (std::size_t index = 0; index < tasks; ++index) {
    const slurm::Place place{name, slurm::task_id(job, index, tasks)};
    Strings tokens;
    for (std::string_view line = take_line(rest); !line.empty();)
      tokens.emplace_back(take_until(line, ' '));
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (sought_.contains(tokens[i])) settle(tokens[i], place, i, tokens.size());
    }
    // An earlier leader fenced them, and died before it had cancelled the task.
    if (pending.contains(place.id) && std::ranges::all_of(tokens, closed)) queue_.cancel(place);
  }
}

// That of a job which another leader may adopt is left to `gc`.
void SlurmExecutor::tidy_manifests() {
  std::erase_if(manifests_, [&](const auto& entry) {
    const auto& [name, store] = entry;
    const bool over = !(launch_ && launch_->name == name) && !queue_.has_job(name);
    if (over && left_behind_.erase(name) == 0)
      worker_in(store).store().remove(Part::manifest, manifest_name(name));
    return over;
  });
}

Instant SlurmExecutor::next_poll() const {
  if (!reports_.empty()) return {};
  return line_.idle() && !queue_.busy() && manifests_.empty() ? kNever : steady_now() + kRemoteTick;
}

bool SlurmExecutor::wind_down() {
  poll();
  return next_poll() == kNever;
}

}  // namespace holdfast
