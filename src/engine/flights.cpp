#include "engine/flights.h"

#include <algorithm>

#include "base/files.h"
#include "engine/body.h"
#include "engine/judge.h"
#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

// What a store has yet to upload is held in memory.
constexpr std::size_t kMostWaitingBytes = 64U << 20U;

// A job that ends within this costs no write for having started.
constexpr Duration kUntoldStart = 40ms;

// A claim stays while a receipt may still come, or a worker that a lagging store has yet to show
// that the body is gone, or an earlier leader that was only stopped, and has yet to put it.
std::vector<Part> litter_of(const Flight& flight, const Verdict& verdict) {
  if (!flight.inquiry) return {Part::body};
  const bool fenced = verdict.outcome == Outcome::withdrawn && !flight.lane->executor().remote() &&
                      !flight.inquiry->adopted();
  if (!flight.inquiry->receipt() && !fenced) return {Part::body};
  if (flight.inquiry->cancelling()) return {Part::body, Part::claim, Part::receipt, Part::stop};
  return {Part::body, Part::claim, Part::receipt};
}

}  // namespace

Flights::Flights(const Services& services, const Run& run, const Plan& plan, Reuse& reuse,
                 OnVerdict on_verdict)
    : services_(services),
      run_(run),
      plan_(plan),
      reuse_(reuse),
      inheritance_(services, run, plan, reuse),
      on_verdict_(std::move(on_verdict)),

      directory_(parent_of(run.file)) {}

Flights::~Flights() {
  for (const auto& [token, flight] : flights_) flight.lane->leave(token, true);
}

const Action* Flights::action_of(const Flight& flight) const {
  return flight.step ? plan_.steps[*flight.step].action.get() : nullptr;
}

Inquiry::Subject Flights::subject_of(const Flight& flight) const {
  const Attempt& attempt = flight.attempt;
  Inquiry::Subject subject{.ticket = {.token = attempt.token,
                                      .store = flight.store->location(),
                                      .site = attempt.site,
                                      .lock_file = lock_file_,
                                      .rank = run_.rank()},
                           .version = attempt.version,
                           .store = attempt.store,
                           .directory = directory_,
                           .earlier = attempt.verdict};
  if (services_.ledger.from_elsewhere(attempt)) {
    subject.host = attempt.origin.host;
    subject.params = run_file_name(services_.ledger.id(), run_.id, attempt.origin);
  }
  if (const Action* action = action_of(flight)) {
    subject.slots = action->cpus;
    subject.ticket.action = stable_hash(action->name);
    subject.ticket.resources = {action->cpus, memory_of(flight.job, *action), action->timeout};
    subject.ticket.pack = action->pack;
    if (action->timeout) {
      subject.ticket.overdue =
          attempt.started.value_or(services_.machine.time()) + *action->timeout;
    }
  }
  return subject;
}

Flight& Flights::add(Flight flight) {
  flight.place = ++issued_;
  const bool elsewhere = services_.ledger.from_elsewhere(flight.attempt);
  flight.store = &flight.lane->store(elsewhere ? flight.attempt.seen_from_elsewhere(run_.options)
                                               : run_.options);
  const Token token = flight.attempt.token;
  return flights_.emplace(token, std::move(flight)).first->second;
}

void Flights::open_inquiry(Flight& flight, Inquiry::Subject subject) {
  flight.inquiry.emplace(std::move(subject), services_.machine, *flight.store, *flight.lane);
  launched_[flight.place] = &flight;
}

std::set<JobKey> Flights::adopt(Lanes& lanes, const std::vector<Lane*>& planned, bool take_slots) {
  JobBook& jobs = services_.ledger.jobs();
  std::vector<Attempt> attempts = jobs.open_attempts(run_.id);
  std::set<JobKey> adopted;
  if (attempts.empty()) return adopted;
  std::unordered_map<std::string_view, StepId> steps;
  for (StepId id = 0; id < plan_.steps.size(); ++id) {
    if (plan_.steps[id].action) steps.emplace(plan_.steps[id].action->name, id);
  }
  for (Attempt& attempt : attempts) {
    const auto step = steps.find(attempt.job.action);
    adopted.insert(attempt.job);
    Flight& flight = add({.job = jobs.find(attempt.job).value(),
                          .attempt = attempt,
                          .step = step == steps.end() ? std::nullopt : std::optional{step->second},
                          .lane = &lanes.of(attempt, planned)});
    // So that whatever it still waits for is told to this leader's user too.
    flight.job.wait = {};
    Inquiry::Subject subject = subject_of(flight);
    subject.adopted = true;
    if (!take_slots) subject.slots = 0;
    open_inquiry(flight, std::move(subject));
  }
  return adopted;
}

bool Flights::open_store(const Lane& lane) {
  auto link = links_.find(&lane);
  if (link == links_.end()) {
    JobStore& store = lane.store(run_.options);
    if (run_.ending && !summary_) summary_ = services_.machine.summary(run_);
    if (lane.name() == kLocalExecutor) {
      const std::string name =
          run_file_name(services_.ledger.id(), run_.id, services_.ledger.origin());
      store.put(Part::params, name, encode_params(run_.params));
      if (!run_.message.empty()) store.put(Part::message, name, run_.message);
      if (summary_) store.put(Part::summary, name, *summary_);
    } else {
      store.prepare();
    }
    link = links_.emplace(&lane, store).first;
  }
  return link->second.is_open() || link->second.open(services_.machine);
}

void Flights::tidy_store(JobStore& store) const {
  const std::string name = run_file_name(services_.ledger.id(), run_.id, services_.ledger.origin());
  store.remove(Part::params, name);
  if (!run_.message.empty()) store.remove(Part::message, name);
  if (run_.ending) store.remove(Part::summary, name);
}

Wait Flights::store_wait(const Lane& lane) const {
  const auto link = links_.find(&lane);
  return link == links_.end() ? Wait{} : link->second.wait();
}

void Flights::stage(Job job, StepId step, Lane& lane) {
  ++job.version;
  job.wait = {};
  Attempt attempt{.job = job.key,
                  .version = job.version,
                  .number = job.attempts + 1,
                  .token = make_token(services_.ledger.id(), run_.id, services_.machine.random()),
                  .executor = plan_.steps[step].action->executor,
                  .site = lane.executor().site(),
                  .store = links_.at(&lane).identity(),
                  // Always after the run was resumed, whatever the clock does.
                  .issued = std::max(services_.machine.time(), run_.resumed.value_or(Time{}) + 1us),
                  .basis = reuse_.basis_of(step, job.key.item),
                  .origin = services_.ledger.origin()};
  services_.ledger.jobs().save(job);
  services_.ledger.jobs().add_attempt(attempt);
  Flight& flight = add({std::move(job), std::move(attempt), step, &lane});
  staged_[&lane][flight.place] = &flight;
}

std::size_t Flights::staged(const Lane& lane) const {
  const auto line = staged_.find(&lane);
  return line == staged_.end() ? 0 : line->second.size();
}

bool Flights::reserve_staged(Lane& lane) {
  for (auto& line = staged_[&lane]; !line.empty(); line.erase(line.begin())) {
    Flight& flight = *line.begin()->second;
    const int cpus = action_of(flight)->cpus;
    if (!lane.fits(cpus)) return false;
    lane.reserve(flight.attempt.token, cpus);
    reserved_.push_back(&flight);
  }
  return true;
}

void Flights::hand_over() {
  for (Flight* flight : std::exchange(reserved_, {})) {
    if (!flight->has_body && flight->store->progress().waiting_bytes > kMostWaitingBytes) {
      flight->lane->leave(flight->attempt.token);
      staged_[flight->lane][flight->place] = flight;
      continue;
    }
    if (!flight->has_body && !put_body(*flight)) continue;
    Inquiry::Subject subject = subject_of(*flight);
    flight->lane->board(subject.ticket);
    open_inquiry(*flight, std::move(subject));
  }
}

bool Flights::put_body(Flight& flight) {
  try {
    const Params values = inheritance_.values_for(flight.step.value(), flight.job.key.item);
    const BodyParts parts{services_.ledger.id(), run_,   plan_,   *action_of(flight),
                          flight.attempt,        values, summary_};
    const Body body =
        flight.lane->name() == kLocalExecutor
            ? make_local_body(parts)
            : make_remote_body(parts, flight.lane->executor(), services_.machine, *flight.store);
    flight.store->put(Part::body, flight.attempt.token, body.encode());
    return flight.has_body = true;
  } catch (const Error& error) {
    if (error.exit() != Exit::usage) throw;
    land(flight, {.outcome = Outcome::failed, .failure = Failure{Reason::rejected, error.what()}});
    return false;
  }
}

void Flights::give_back_room() {
  for (const auto& [token, flight] : flights_) {
    if (!flight.inquiry) flight.lane->leave(token);
  }
}

void Flights::hear(const Report& report) {
  const auto found = flights_.find(report.token);
  if (found == flights_.end()) return;
  Flight& flight = found->second;
  if (!flight.inquiry) return;
  if (std::holds_alternative<news::Deferred>(report.news)) {
    defer(flight);
  } else {
    flight.inquiry->hear(report.news);
    reflect(flight, *flight.inquiry);
  }
}

// The attempt keeps its token and its place, and is staged once more.
void Flights::defer(Flight& flight) {
  flight.inquiry.reset();
  launched_.erase(flight.place);
  staged_[flight.lane][flight.place] = &flight;
  flight.job.state = JobState::deferred;
  flight.job.wait = flight.lane->hold();
  ++flight.job.deferrals;
  dirty_ = flight.dirty = true;
  services_.observer.job_changed(flight.job);
}

void Flights::reflect(Flight& flight, const Inquiry& inquiry) {
  Job& job = flight.job;
  const JobState state = inquiry.state();
  Wait wait = inquiry.wait();
  const bool starting =
      !flight.attempt.started && (state == JobState::running || inquiry.claimed());
  if (!inquiry.answered() || (state == job.state && wait == job.wait && !starting)) return;
  if (state == JobState::deferred && job.state != state) ++job.deferrals;
  job.state = state;
  job.wait = std::move(wait);
  if (starting) {
    job.started = flight.attempt.started = services_.machine.time();
    job.attempts = flight.attempt.number;
    job.failure.reset();
    job.exit_code.reset();
    job.ended.reset();
  }
  dirty_ = flight.dirty = true;
  services_.observer.job_changed(job);
}

void Flights::inquire() {
  const Instant now = services_.machine.now();
  for (auto next = launched_.begin(); next != launched_.end();) {
    Flight& flight = *(next++)->second;
    Inquiry& inquiry = flight.inquiry.value();
    if (inquiry.due() > now && !inquiry.mid_look()) continue;
    if (auto verdict = inquiry.look()) {
      land(flight, std::move(*verdict));
    } else {
      reflect(flight, inquiry);
    }
  }
}

void Flights::recall(bool cancel) {
  for (auto& [lane, line] : std::exchange(staged_, {})) {
    for (const auto& [place, flight] : line) land(*flight, Verdict{});
  }
  for (const auto& [place, flight] : launched_) {
    Inquiry& inquiry = flight->inquiry.value();
    cancel ? inquiry.cancel(run_.assume_dead) : inquiry.take_back();
  }
}

void Flights::stop_all() {
  for (const auto& [place, flight] : launched_) flight->lane->stop(flight->attempt.token);
}

void Flights::land(Flight& flight, Verdict verdict) {
  Attempt& attempt = flight.attempt;
  std::vector<Part> litter = litter_of(flight, verdict);
  if (flight.inquiry && flight.inquiry->receipt()) {
    attempt.started = flight.inquiry->receipt()->started;
    take_values(verdict, *flight.inquiry->receipt(), run_.params);
  }
  const auto delay = charge(flight.job, attempt, std::move(verdict), action_of(flight), run_);
  if (delay > 0s) flight.job.wait.until = services_.machine.time() + *delay;
  flight.lane->leave(attempt.token);
  launched_.erase(flight.place);
  on_verdict_(flight, delay);

  const Token token = attempt.token;
  unwritten_.push_back(
      {std::move(flight.job), std::move(attempt), std::move(litter), flight.store});
  flights_.erase(token);
  dirty_ = true;
}

void Flights::reject(Job job) {
  const Verdict verdict{.outcome = Outcome::failed, .failure = job.failure};
  unwritten_.push_back({std::move(job), {.verdict = verdict}});
  dirty_ = true;
}

bool Flights::flush() {
  JobBook& jobs = services_.ledger.jobs();
  if (!jobs.led_by(run_.id, run_.leader.id)) return false;
  if (!std::exchange(dirty_, false)) return true;
  const auto write = [&](const Job& job, const Attempt& attempt) {
    if (!attempt.token.empty()) {
      if (!run_.leader_alive && !jobs.is_open(attempt)) return false;
      jobs.update_attempt(attempt);
    }
    jobs.save(job);
    return true;
  };
  for (Landing& landing : std::exchange(unwritten_, {})) {
    if (!write(landing.job, landing.attempt)) return false;
    if (const Attempt& attempt = landing.attempt;
        !attempt.token.empty() && attempt.verdict->outcome != Outcome::withdrawn) {
      services_.ledger.results().record(run_.file, attempt);
    }
    uncommitted_.push_back(std::move(landing));
  }
  const Time now = services_.machine.time();
  return std::ranges::all_of(flights_, [&](auto& entry) {
    Flight& flight = entry.second;
    const auto& started = flight.attempt.started;
    if (flight.dirty && flight.job.state == JobState::running && started && now >= *started &&
        now < *started + kUntoldStart)
      return dirty_ = true;
    return !std::exchange(flight.dirty, false) || write(flight.job, flight.attempt);
  });
}

void Flights::committed() {
  for (const auto& [job, attempt, litter, store] : std::exchange(uncommitted_, {})) {
    for (const Part part : litter) {
      if (!store->remove(part, attempt.token)) break;
    }
    if (attempt.verdict && attempt.verdict->outcome != Outcome::withdrawn) {
      services_.observer.attempt_ended(run_, job, attempt);
    }
  }
}

bool Flights::undecided() const {
  return std::ranges::any_of(
      launched_, [](const auto& entry) { return !entry.second->inquiry.value().settled(); });
}

Instant Flights::next_due() const {
  Instant next = kNever;
  for (const auto& [place, flight] : launched_) {
    next = std::min(next, flight->inquiry.value().due());
  }
  return next;
}

std::vector<const Job*> Flights::running() const {
  std::vector<const Job*> jobs;
  jobs.reserve(launched_.size());
  for (const auto& [place, flight] : launched_) jobs.push_back(&flight->job);
  return jobs;
}

}  // namespace holdfast
