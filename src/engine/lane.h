#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pipeline/plan.h"
#include "ports/executor.h"
#include "ports/machine.h"

namespace holdfast {

struct LaneLimits {
  // What `cpus` are taken out of.
  int slots = 1;
  // How far the job store may lag behind a remote executor.
  Duration job_store_timeout = 30s;
  // How long a full executor is left alone, unless room is seen.
  Duration requeue_delay = 60s;
};

// The way to one executor, shared by all runs. It counts slots, and paces what is handed over: only
// so many tickets may await an answer, and next to none while the executor is full or throttling.
class Lane {
 public:
  // `spec` is nothing for the local executor.
  Lane(std::optional<ExecutorSpec> spec, Executor& executor, Machine& machine, LaneLimits limits);

  // Whether a job could be handed over now.
  [[nodiscard]] bool has_room() const;
  // The same for the job that is next in line. If it does not fit, none may pass it in this turn.
  bool fits(int cpus);
  // Counts an attempt that fits as handed over. Its ticket must follow in this turn.
  void reserve(const Token& token, int cpus);
  void board(Ticket ticket) { boarding_.push_back(std::move(ticket)); }
  // Hands over what has boarded, and ends the turn.
  void submit();

  void watch(const Ticket& ticket, const std::string& owner, int cpus);
  void stop(const Token& token) { executor_.stop(token); }
  void abandon(const Token& token) { executor_.abandon(token); }
  // Frees whatever the attempt holds here.
  void leave(const Token& token, bool still_open = false);

  std::vector<Report> poll();
  [[nodiscard]] Instant next_event() const;

  // Why the executor is being left alone; empty if it is not.
  [[nodiscard]] Wait hold() const;
  [[nodiscard]] Duration store_lag() const;
  [[nodiscard]] const Executor& executor() const { return executor_; }
  [[nodiscard]] JobStore& store(const RunOptions& options) const;
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  struct Pause {
    Instant until;
    Wait wait;
  };

  void take_seat(const Token& token, int cpus);
  bool free_seat(const Token& token);
  void back_off(const news::Deferred& refusal);
  [[nodiscard]] bool active(const Pause& pause) const { return machine_.now() < pause.until; }

  std::optional<ExecutorSpec> spec_;
  std::string name_;
  Executor& executor_;
  Machine& machine_;
  LaneLimits limits_;

  std::unordered_map<Token, int> seats_;
  std::int64_t used_slots_ = 0;
  std::vector<Ticket> boarding_;
  std::unordered_set<Token> unanswered_;
  int reserved_ = 0;
  bool held_for_next_ = false;

  // The most that may await an answer. It drops to one probe after a refusal, and doubles from
  // there.
  int window_;
  Pause full_;
  // Our own jobs that have left a full executor, and whose places are still free.
  int room_seen_ = 0;
  Pause throttled_;
  Duration throttle_delay_;
};

// All of a leader's lanes. A remote one is opened when a run first needs it.
class Lanes {
 public:
  // `local` must outlive this.
  Lanes(Machine& machine, Executor& local, LaneLimits limits);

  [[nodiscard]] const Lane& local() const { return lanes_.front(); }
  // Those of the plan's executors, and the local one.
  std::vector<Lane*> of(const Plan& plan);
  // The one that an attempt was issued on: one of `planned`, unless the file has changed since.
  Lane& of(const Attempt& attempt, const std::vector<Lane*>& planned);

  [[nodiscard]] std::deque<Lane>& all() { return lanes_; }
  [[nodiscard]] const std::deque<Lane>& all() const { return lanes_; }

 private:
  Lane& of(const ExecutorSpec& spec);

  Machine& machine_;
  LaneLimits limits_;
  std::deque<Lane> lanes_;
  // By their whole definition, since two runs may mean different things by one name.
  std::map<std::string, Lane*> remote_;
};

}  // namespace holdfast
