#pragma once

#include <deque>
#include <map>

#include "executors/emr/fresh.h"
#include "executors/emr/steps.h"
#include "ports/executor.h"

namespace holdfast::emr {

// What EMR has told us of one cluster.
struct ClusterFacts {
  ClusterFacts(aws::Emr& api, std::string cluster_id);

  aws::Emr& emr;
  const std::string id;
  Fresh<aws::Cluster> description;
  Fresh<aws::Listing<aws::Step>> active_steps;
};

// Follows our attempts on one cluster.
//
// Results come through the job store, so EMR is polled only to notice a step that ends with none:
// one listing of the active steps, however many are ours. A step that it no longer shows is looked
// for among the ended ones, if its receipt has not come by then.
class StepWatch {
 public:
  // `facts` and `reports` must outlive this.
  StepWatch(ClusterFacts& facts, Duration poll_interval, std::vector<Report>& reports)
      : facts_(facts), poll_interval_(poll_interval), reports_(reports) {}

  // An attempt that EMR has accepted, as one of `sharing` in a step that may not be known.
  void track(const Token& token, const std::string& step, std::size_t sharing);
  // An attempt that has been claimed, by a worker on this cluster.
  void watch(const Token& token, const std::string& owner);
  void forget(const Token& token);
  void tick();

  // In the latest listing of active steps.
  [[nodiscard]] const Sighting* sighting(const Token& token) const { return active_.find(token); }
  // Its step, and how many attempts that has. Empty and 0 where that is not known.
  [[nodiscard]] std::pair<std::string, std::size_t> step_of(const Token& token) const;
  [[nodiscard]] bool empty() const { return tracked_.empty(); }

  // Our steps that have attempts left, by id.
  [[nodiscard]] const std::map<std::string, int>& steps() const { return steps_; }
  // When each of the latest lost its last attempt, oldest first.
  struct Retired {
    Instant when;
    std::string step;
  };
  [[nodiscard]] const std::deque<Retired>& retired() const { return retired_; }
  // Our steps that end in a second, lately; 0 if fewer than `least` have ended.
  [[nodiscard]] double pace(int least) const;

 private:
  struct Tracked {
    std::string step;
    std::size_t sharing = 0;
    // Empty until the engine has read its claim.
    std::string owner;
    Instant since;
    Instant last_seen;
    // Whether the last listing of active steps lacked it.
    bool missing = false;
    std::optional<news::Ended> end;
    // Why it was last said to be unknown; empty for accepted.
    std::optional<std::string> said;
  };

  void bind(Tracked& tracked, const std::string& step);
  void poll();
  void absorb(const aws::Listing<aws::Step>& listing);
  void investigate();
  void conclude(const aws::Cluster& cluster, const aws::Result<aws::Listing<aws::Step>>& history);
  void say(const Token& token, Tracked& tracked, const std::string& unknown);
  void say_ended(const Token& token, Tracked& tracked, news::Ended end);

  ClusterFacts& facts_;
  Duration poll_interval_;
  std::vector<Report>& reports_;

  std::map<Token, Tracked> tracked_;
  std::map<std::string, int> steps_;
  std::deque<Retired> retired_;
  Instant busy_since_;

  Instant next_poll_ = kNever;
  Instant absorbed_;
  StepIndex active_;
  Instant next_description_ = kNever;

  Instant investigate_at_ = kNever;
  aws::Call<aws::Listing<aws::Step>> history_call_;
  std::optional<aws::Result<aws::Listing<aws::Step>>> history_;
  // When that came. The description that goes with it must be newer.
  Instant history_came_;
};

}  // namespace holdfast::emr
