#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "engine/inquiry.h"
#include "engine/services.h"
#include "engine/store_link.h"
#include "engine/values.h"
#include "pipeline/plan.h"

namespace holdfast {

// An attempt from its intent to its verdict.
struct Flight {
  Job job;
  Attempt attempt;
  // Nothing if a resumed run no longer has the action.
  std::optional<StepId> step;
  Lane* lane = nullptr;
  JobStore* store = nullptr;
  // The order of issue within the run.
  std::uint64_t place = 0;
  // Set from when it may have been handed over. Until then it is staged: on record, but unable to
  // start.
  std::optional<Inquiry> inquiry;
  // A deferral leaves its body in the store.
  bool has_body = false;
  // Whether the ledger has yet to hear of a change.
  bool dirty = false;
};

// The open attempts of one run, and what the ledger must be told of them.
//
// An intent is written at once. Other changes wait for flush(), so that many share one sync: until
// then the job store still has all that is needed to make them again.
class Flights {
 public:
  // Hears each verdict at once, and how long its job must wait to be issued again, if it will be.
  using OnVerdict = std::function<void(const Flight&, std::optional<Duration>)>;

  // All that is passed must outlive this.
  Flights(const Services& services, const Run& run, const Plan& plan, Reuse& reuse,
          OnVerdict on_verdict);
  Flights(const Flights&) = delete;
  Flights& operator=(const Flights&) = delete;
  ~Flights();

  // The one that jobs are to share from now on; null for none. It must outlive this.
  void use_lock_file(const LockFile* lock_file) { lock_file_ = lock_file; }

  // Takes on the attempts that earlier leaders left open, and gives their jobs.
  std::set<JobKey> adopt(Lanes& lanes, const std::vector<Lane*>& planned, bool take_slots);

  // Whether the lane's job store is ready for attempts. See StoreLink.
  bool open_store(const Lane& lane);
  [[nodiscard]] Wait store_wait(const Lane& lane) const;

  // Writes the intent of the job's next attempt. Only after open_store(), and after flush() in
  // the same transaction.
  void stage(Job job, StepId step, Lane& lane);
  [[nodiscard]] std::size_t staged(const Lane& lane) const;
  [[nodiscard]] bool any_staged() const { return flights_.size() > launched_.size(); }
  // Reserves room for staged attempts, in order, while there is any. True if none is left.
  bool reserve_staged(Lane& lane);
  // Hands over the reserved attempts. Only once their intents are on disk.
  void hand_over();
  // Frees the room of attempts that were reserved, but will not be handed over after all.
  void give_back_room();

  void hear(const Report& report);
  // Looks into each attempt that is due.
  void inquire();
  // Withdraws every attempt that has not started; with `cancel`, also stops the others.
  void recall(bool cancel);

  // Asks that each be stopped, and waits for none.
  void stop_all();
  // Records the end of a job that never had an attempt.
  void reject(Job job);
  [[nodiscard]] bool used_a_store() const { return !links_.empty(); }
  // Takes out of the store what open_store() put there for all the jobs.
  void tidy_store(JobStore& store) const;

  // False if the run has another leader now, or another process has closed one of the attempts.
  [[nodiscard]] bool flush();
  // Clears up after, and announces, the verdicts that a commit has made durable.
  void committed();

  [[nodiscard]] bool empty() const { return flights_.empty(); }
  [[nodiscard]] bool dirty() const { return dirty_; }
  // Whether a first answer about some adopted attempt is still on its way.
  [[nodiscard]] bool undecided() const;
  [[nodiscard]] Instant next_due() const;
  [[nodiscard]] std::vector<const Job*> running() const;

 private:
  struct Landing {
    Job job;
    Attempt attempt;
    // What is no longer needed in the store, in the order of removal.
    std::vector<Part> litter;
    JobStore* store = nullptr;
  };

  [[nodiscard]] const Action* action_of(const Flight& flight) const;
  [[nodiscard]] Inquiry::Subject subject_of(const Flight& flight) const;
  Flight& add(Flight flight);
  void open_inquiry(Flight& flight, Inquiry::Subject subject);
  // False if its job has failed instead.
  bool put_body(Flight& flight);
  void defer(Flight& flight);
  void reflect(Flight& flight, const Inquiry& inquiry);
  void land(Flight& flight, Verdict verdict);

  Services services_;
  const Run& run_;
  const Plan& plan_;
  Reuse& reuse_;
  Inheritance inheritance_;
  const LockFile* lock_file_ = nullptr;
  // Only for hooks, once a store has been opened.
  std::optional<std::string> summary_;
  OnVerdict on_verdict_;
  std::map<const Lane*, StoreLink> links_;
  std::string directory_;

  std::unordered_map<Token, Flight> flights_;
  std::uint64_t issued_ = 0;
  std::map<const Lane*, std::map<std::uint64_t, Flight*>> staged_;
  std::vector<Flight*> reserved_;
  // Those with an inquiry.
  std::map<std::uint64_t, Flight*> launched_;
  std::vector<Landing> unwritten_;
  std::vector<Landing> uncommitted_;
  bool dirty_ = false;
};

}  // namespace holdfast
