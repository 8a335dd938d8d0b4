#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "ports/records.h"

namespace holdfast {

// The ledger cannot be read or written. Nothing may be assumed of the open transaction, and this
// Ledger must not be used again.
class LedgerError : public Error {
 public:
  explicit LedgerError(const Error& error) : Error(error) {}
};

// The connection to the ledger was lost, and the open transaction is known to have changed nothing.
// The Ledger can be used again, and will wait for its database.
class LedgerOutage : public LedgerError {
 public:
  using LedgerError::LedgerError;
};

// Does `work`, and does it again whenever an outage drops its transaction.
template <typename Work>
auto outlast_outages(const Work& work) {
  while (true) {
    try {
      return work();
    } catch (const LedgerOutage&) {
      continue;
    }
  }
}

struct RunFilter {
  // Effective states; empty for any.
  std::vector<RunState> states;
  std::optional<std::string> target;
  // Runs that were made, started or ended at or after this time.
  std::optional<Time> since;
  // Leaves out the records of refused messages, which are nobody's.
  std::optional<std::int64_t> user;
  std::optional<std::string> file;
  // 0 for all.
  std::size_t limit = 0;
};

// Whether `serve` should try to start a queued run. It is `no` while another run is known to stand
// in its way, and `later` while something outside the ledger does.
enum class Due : std::uint8_t { no, yes, later };

// How far the schedule of one pipeline has been dealt with.
struct Bookmark {
  std::string pipeline;
  // Its line and time zone.
  std::string rule;
  Time done_until;
  Time next;
  // 0 if it has made none.
  RunId last_run = 0;
  bool operator==(const Bookmark&) const = default;
};

struct UnderWay {
  RunId run = 0;
  // 0 if it has none that is alive.
  LeaderId leader = 0;
};

class RunBook {
 public:
  virtual ~RunBook() = default;

  // Gives the same id for the same recipe.
  virtual RecipeId add_recipe(const Recipe& recipe) = 0;
  virtual std::string plan(RecipeId recipe) = 0;

  virtual RunId add(const Run& run) = 0;
  // `run` must have been read in this transaction.
  virtual void update(const Run& run) = 0;
  virtual std::optional<Run> find(RunId id) = 0;
  // Newest first.
  virtual std::vector<RunId> select(const RunFilter& filter) = 0;
  // The runs that name a leader, live or dead, hold a lock, or are cancelling.
  virtual std::vector<UnderWay> under_way() = 0;

  // The first run in order that is due, and not of one of these recipes.
  virtual std::optional<Rank> first_due(const std::set<RecipeId>& except, bool only_remote) = 0;
  virtual void set_due(RunId id, Due due) = 0;
  // Makes due up to `most` runs that were due later, from the first id past `after`. Returns what
  // to pass as `after` the next time.
  virtual RunId make_due_again(RunId after, std::size_t most) = 0;
  // Whether any run waits for `serve` to start it.
  virtual bool any_queued() = 0;
  // Whether any run that is for `serve` has yet to end.
  virtual bool any_served_left() = 0;

  virtual std::vector<Bookmark> bookmarks(const std::string& file) = 0;
  // In place of all that the file had.
  virtual void set_bookmarks(const std::string& file, const std::vector<Bookmark>& bookmarks) = 0;

  virtual void add_key(const KeyUse& use) = 0;
  virtual std::optional<KeyUse> find_key(const std::string& key) = 0;

  // Deletes a run that never started, and its key.
  virtual void retract(RunId id) = 0;
  // Deletes up to `most` runs that ended before `time`, but not their keys. Returns how many.
  virtual std::size_t forget_ended_before(Time time, std::size_t most) = 0;
  // The job stores that runs have named in their options.
  virtual Strings job_stores() = 0;
  // The highest id ever given.
  virtual RunId last_id() = 0;
};

struct Tenure {
  RunId run = 0;
  Time since;
  // False if the run was only the last to hold the lock.
  bool held = false;
};

struct LockSummary {
  std::string name;
  std::optional<Tenure> holder;
  // The first few, in order.
  std::vector<RunId> waiting;
  std::size_t waiting_count = 0;
};

// Each lock has at most one holder, and a line of runs that wait for it.
class LockBook {
 public:
  virtual ~LockBook() = default;

  virtual std::optional<Tenure> tenure(const std::string& name) = 0;
  // With `served_too` false, only among runs that have a leader of their own.
  virtual std::optional<Rank> first_in_line(const std::string& name, bool served_too) = 0;
  // The locks that the run is in line for.
  virtual Strings awaited_by(RunId run) = 0;
  virtual std::vector<LockSummary> summary() = 0;

  // Adds to what the run holds, and takes it out of the lines for them. No other run may hold any
  // of them.
  virtual void hold(RunId run, const Strings& names, Time now) = 0;
  virtual void line_up(const Run& run, const Strings& names) = 0;
  // These two make due the runs that come first in line as a result.
  virtual void leave_lines(RunId run) = 0;
  virtual void release(RunId run) = 0;
};

class JobBook {
 public:
  virtual ~JobBook() = default;

  // Whether `leader` is still the run's. Ask in each transaction, before any write below.
  [[nodiscard]] virtual bool led_by(RunId run, LeaderId leader) = 0;
  virtual void save(const Job& job) = 0;
  // The job must have no open attempt.
  virtual void add_attempt(const Attempt& attempt) = 0;
  // Changes nothing if the attempt is already closed.
  virtual void update_attempt(const Attempt& attempt) = 0;
  // A leader need not ask, but several processes may be collecting a run that has none.
  virtual bool is_open(const Attempt& attempt) = 0;
  // Keeps the lines that an action's items came from, so that they are read only once.
  virtual void save_lines(RunId run, const std::string& action, const std::string& path,
                          std::string_view text) = 0;
  // Sets the actions in whose `concurrency` a run waits for a place.
  virtual void await(Rank run, const Strings& actions) = 0;
  // Makes failed and cancelled jobs wait again, with all their retries, and reopens their last
  // attempts if those ended with no receipt.
  virtual void reopen(RunId run) = 0;

  virtual void forget_reused(RunId run) = 0;
  // Makes every job of these actions wait again, whatever became of it, and forgets their lines.
  virtual void redo(RunId run, const Strings& actions) = 0;

  // Nothing if they have not been read, or were read from another path.
  virtual std::optional<std::string> lines(RunId run, const std::string& action,
                                           const std::string& path) = 0;
  // Whether any job of the run has a record.
  virtual bool any(RunId run) = 0;
  virtual std::optional<Job> find(const JobKey& key) = 0;
  virtual std::vector<std::optional<Job>> find_each(RunId run, const std::string& action,
                                                    std::span<const std::string> items) = 0;
  virtual void each(RunId run, const std::string& action,
                    const std::function<void(Job)>& visit) = 0;
  // The same, with only each job's item.
  virtual void each_item(RunId run, const std::string& action,
                         const std::function<void(const std::string&)>& visit) = 0;
  // What the action's jobs pass on, or only the one for `item`.
  virtual std::vector<Params> values(RunId run, const std::string& action,
                                     const std::optional<std::string>& item) = 0;
  virtual std::vector<Attempt> open_attempts(RunId run) = 0;
  // Oldest first, without the withdrawn.
  virtual std::vector<Attempt> attempts(const JobKey& key) = 0;
  // An attempt for each job store that each host has used. None unless the ledger is shared.
  virtual std::vector<Attempt> one_for_each_store(RunId run) = 0;
  // The runs before `rank` that await this action, in order.
  virtual std::vector<RunId> awaiting_before(const std::string& action, Rank rank) = 0;
  // The run of each attempt of this action that has no verdict.
  virtual std::vector<RunId> in_flight(const std::string& action) = 0;
  // The sites of all attempts but the local ones, each once.
  virtual Strings remote_sites() = 0;
};

// What `reuse` goes by. Results belong to a pipeline file, and can outlive their runs.
class ResultBook {
 public:
  virtual ~ResultBook() = default;

  // For an attempt that may have run, and was closed in this transaction. A success is not good if
  // another attempt ended meanwhile.
  virtual void record(const std::string& file, const Attempt& attempt) = 0;
  // find() gives it back with its hash as the definition.
  virtual void record_fact(const std::string& file, const JobKey& action, const Fact& fact) = 0;
  // Has `gc` leave this file's results alone from now on.
  virtual void keep(const std::string& file) = 0;

  virtual std::optional<Result> find(const std::string& file, const std::string& action,
                                     const std::string& item, std::int64_t place) = 0;
  // When any job of the action last ended, or one for `item`; 0 if none has.
  virtual Moment latest(const std::string& file, const std::string& action,
                        const std::optional<std::string>& item) = 0;
  // What its newest good results for these parameters pass on.
  virtual std::vector<Params> values(const std::string& file, const std::string& action,
                                     const std::optional<std::string>& item,
                                     std::int64_t params) = 0;
  virtual bool any_values(const std::string& file, const std::string& action) = 0;
  // The item and place of each attempt of the action that has no verdict yet, in other runs.
  virtual std::set<std::pair<std::string, std::int64_t>> unsettled(const std::string& action,
                                                                   RunId own) = 0;
};

// The authority on runs, locks and jobs. Any method may throw a LedgerError.
//
// Writes gather in one transaction, which starts at begin() or at the first write, shuts out other
// writers, and ends at commit(). Destroying the Ledger drops it.
class Ledger {
 public:
  virtual ~Ledger() = default;

  virtual RunBook& runs() = 0;
  virtual LockBook& locks() = 0;
  virtual JobBook& jobs() = 0;
  virtual ResultBook& results() = 0;

  // Does nothing in a transaction.
  virtual void begin() = 0;
  [[nodiscard]] virtual bool in_transaction() const = 0;
  // Durable on return. Wakes `serve`. Does nothing outside a transaction.
  virtual void commit() = 0;
  // Whether another process has committed since the last call.
  virtual bool changed_by_others() = 0;

  // Tells this ledger's names in a job store from all others'. It starts with its lineage(), which
  // a copy of the ledger shares, though that has another id.
  [[nodiscard]] virtual const std::string& id() const = 0;
  [[nodiscard]] virtual const std::string& lineage() const = 0;
  // This process as a leader. It is alive for as long as this Ledger is, and has its lease if the
  // ledger is shared. So it may be taken for dead, and then finds that its runs are no longer its.
  virtual const Leader& self() = 0;
  // Whether a `serve` is alive.
  virtual bool has_server() = 0;
  // Where this process is. It is empty unless the ledger is shared between hosts.
  [[nodiscard]] virtual const Origin& origin() const = 0;
  [[nodiscard]] bool shared() const { return origin().home != 0; }
  [[nodiscard]] bool from_elsewhere(const Attempt& attempt) const {
    return attempt.origin.home != origin().home;
  }
};

}  // namespace holdfast
