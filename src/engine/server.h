#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "engine/admission.h"
#include "engine/engine.h"

namespace holdfast {

// Feeds the engine from the queue, in order of rank, and with the runs of an earlier `serve`. It
// looks only at runs that are due, so its work does not grow with the length of the queue. A fault
// of one run, such as a job store that is gone, makes that run wait and no other.
class Server final : public RunSource {
 public:
  // `options` are for runs that were submitted without their own. `most_runs` bounds how many are
  // under way at once.
  Server(const Services& services, RunOptions options, std::size_t most_runs)
      : services_(services), options_(std::move(options)), most_runs_(most_runs) {}

  // Another process has written to the ledger.
  void wake() { next_sweep_ = std::min(next_sweep_, next_retry_); }

  void tend(Engine& engine) override;
  bool supply(Engine& engine, Rank rival, const std::set<RecipeId>& stalled) override;
  void mishap(const Run& run, const Error& error) override;
  [[nodiscard]] Instant next_event() const override;

  // Whether nothing is queued or running.
  [[nodiscard]] bool idle(const Engine& engine) const;

 private:
  void sweep(Engine& engine);
  void thaw(Engine& engine);
  void take_over(Engine& engine, RunId id);
  bool start(Engine& engine, RunId id);
  // Why it could not, if something outside the ledger is the cause.
  struct Refusal {
    std::string why;
  };
  std::optional<Refusal> lead(Engine& engine, Run run);
  void explain(Run run, const std::string& why);

  Services services_;
  RunOptions options_;
  std::size_t most_runs_;
  Instant next_sweep_;
  Instant next_retry_;
  // Where the round of retries of runs that were put off has got to.
  RunId retried_ = 0;
  // The runs that have had a mishap, for as long as the engine has them.
  struct Setback {
    Duration delay{};
    Instant retry_at;
  };
  std::map<RunId, Setback> setbacks_;
  // What the ledger gave last in this turn; and how many recipes were stalled then, and whether the
  // local slots were all taken.
  std::optional<Rank> head_;
  std::optional<std::pair<std::size_t, bool>> head_asked_;
  int refusals_ = 0;
  std::pair<RunId, std::string> last_notice_;
};

}  // namespace holdfast
