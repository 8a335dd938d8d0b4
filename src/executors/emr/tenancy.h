#pragma once

#include <map>
#include <memory>

#include "executors/emr/step_watch.h"

namespace holdfast::emr {

// Our use of one cluster: how full it is, and the steps that we no longer want on it.
class Tenancy {
 public:
  // `emr` and `reports` must outlive this.
  Tenancy(aws::Emr& emr, std::string id, Duration poll_interval, std::vector<Report>& reports)
      : facts(emr, std::move(id)), watch(facts, poll_interval, reports) {}
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;

  ClusterFacts facts;
  StepWatch watch;

  void tick();

  // A request for this many steps is under way, or has no outcome yet.
  void sending(int count) { sending_ = count; }
  // Its outcome; null if they were accepted.
  void sent(const aws::Failure* failure);
  // Takes the cluster to have no steps but ours, until EMR says otherwise.
  void forget_load() { foreign_ = 0; }
  // The attempt is not wanted. When none in its step is, the step is cancelled.
  void abandon(const Token& token);

  [[nodiscard]] bool ending();
  [[nodiscard]] int own() const { return static_cast<int>(watch.steps().size()) + sending_; }
  [[nodiscard]] int load() const { return own() + foreign_; }
  // Our steps whose attempts are over, but which EMR may still count.
  [[nodiscard]] int lingering() const;
  // How many more steps it would take.
  [[nodiscard]] int room() const {
    return std::max(0, aws::kMostActiveSteps - load() - lingering());
  }
  // Whether steps may be sent now, if there is room.
  [[nodiscard]] bool receptive() const;
  // Why they may not, if EMR is the cause.
  [[nodiscard]] const aws::Failure* trouble() const;
  [[nodiscard]] bool idle() const { return watch.empty() && to_cancel_.empty(); }

 private:
  void count_foreign(const aws::Listing<aws::Step>& listing);
  void cancel_steps();

  int sending_ = 0;
  int foreign_ = 0;
  Instant counted_;
  // After a refusal, the load is counted anew before more is sent.
  std::optional<Instant> recount_since_;
  int refusals_ = 0;
  bool ending_ = false;
  std::optional<aws::Failure> failure_;
  std::optional<Instant> describe_since_;
  int outages_ = 0;
  Instant resume_at_;

  std::map<std::string, std::size_t> abandoned_;
  Strings to_cancel_;
  std::size_t being_cancelled_ = 0;
  Instant cancel_at_;
  int cancel_failures_ = 0;
  aws::Call<aws::Nothing> cancel_;
};

// The clusters that an executor has to do with. One is dropped when it is idle and nobody holds it.
class Tenancies {
 public:
  Tenancies(aws::Emr& emr, Duration poll_interval, std::vector<Report>& reports)
      : emr_(emr), poll_interval_(poll_interval), reports_(reports) {}

  std::shared_ptr<Tenancy> get(const std::string& id);
  void tick();
  [[nodiscard]] const std::map<std::string, std::shared_ptr<Tenancy>>& all() const { return all_; }

 private:
  aws::Emr& emr_;
  Duration poll_interval_;
  std::vector<Report>& reports_;
  std::map<std::string, std::shared_ptr<Tenancy>> all_;
};

}  // namespace holdfast::emr
