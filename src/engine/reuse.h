#pragma once

#include <set>
#include <unordered_map>

#include "pipeline/items.h"
#include "ports/ledger.h"
#include "ports/machine.h"

namespace holdfast {

// Whether a job can be skipped.
struct Finding {
  // What stands in for it, if it can.
  std::optional<Result> result;
  // Otherwise why not: "its outputs have changed".
  std::string why;
};

// The rules of `reuse`, for one run. A result stands while the job's basis and outputs are the
// same, and all that it depends on last ended before it began. A job depends on what it needs and,
// of what it merely follows, on actions that have `reuse` themselves: item by item, if their items
// are its own.
//
// It writes nothing, so a dry run goes by the same rules. A job that it has not found reusable is
// taken to run.
class Reuse {
 public:
  // `results` is null if there is no ledger yet. All must outlive this.
  Reuse(Machine& machine, ResultBook* results, const Run& run, const Plan& plan);

  // Whether any action of the plan has `reuse`.
  [[nodiscard]] bool in_use() const { return !nodes_.empty(); }
  Basis basis_of(StepId step, const std::string& item);
  [[nodiscard]] std::int64_t params_hash() const { return params_; }

  // For every step, once those that it comes after are done.
  void reach(StepId step);
  // For a step with jobs. Gives the facts about its action that differ from those on record.
  std::vector<Fact> open(StepId step, const Items& items);
  // For each job of it at most once, short of a doubt. See JobStore for `since`.
  Answer<Finding> examine(StepId step, std::size_t index, const std::string& item, Instant since);
  // Forgets what was read of other runs' attempts.
  void refresh() { unsettled_.clear(); }

 private:
  // The last thing to have happened among some jobs.
  struct Change {
    Moment moment = 0;
    StepId step = 0;
    // It was to the step's list of items.
    bool of_items = false;
    auto operator<=>(const Change& other) const { return moment <=> other.moment; }
  };
  struct Node {
    // Among what it depends on.
    Change floor;
    // Among what comes before it and has `reuse`.
    Change upstream;
    // Among its own jobs, but for those that have not been found reusable, which are `left`.
    Change own;
    std::size_t left = 0;
    // `upstream`, but for the steps with the same items, of which `siblings` count item by item.
    Change outer;
    std::set<StepId> siblings;
    // When its `outputs` were last edited.
    Moment redefined = 0;
    // When each job that was reused had ended, if any other step has the same items.
    bool shares_items = false;
    std::vector<Moment> ended;
  };

  void follow(Node& node, StepId step, StepId earlier);
  // When a fact about the step's action came to be so. Adds it to `news` if that is now.
  Moment date(StepId step, Fact fact, std::vector<Fact>& news);
  // The first of its files that cannot be told to be unchanged.
  std::optional<std::string> untracked_file(const Action& action, const std::string& item);
  [[nodiscard]] Change last_in(StepId step) const;
  Change floor_of(StepId step, std::size_t index, const std::string& item);
  Moment latest(StepId step, const std::optional<std::string>& item);
  // Empty if there is nothing against the result but, perhaps, its outputs.
  std::string objection(StepId step, const std::string& item, const Basis& basis,
                        const Result& result, Change floor);
  Answer<std::string> check_outputs(const Action& action, const std::string& item,
                                    const Result& result, Instant since);

  Machine& machine_;
  ResultBook* results_;
  const Run& run_;
  const Plan& plan_;
  std::string directory_;
  std::int64_t params_;
  std::pair<const Action*, std::int64_t> last_definition_{};
  // Empty unless it is in use.
  std::vector<Node> nodes_;
  std::unordered_map<StepId, std::set<std::pair<std::string, std::int64_t>>> unsettled_;
};

// Adds an output, as `path` names it, to a sum that does not depend on their order.
void fingerprint(std::int64_t& sum, std::string_view path, const OutputState& state);

}  // namespace holdfast
