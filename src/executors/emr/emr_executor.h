#pragma once

#include <list>
#include <memory>
#include <set>

#include "executors/emr/fleet.h"
#include "executors/remote/line.h"
#include "executors/remote/remote_worker.h"
#include "pipeline/executor_spec.h"

namespace holdfast {

// Runs jobs as steps on Amazon EMR. It holds tickets in line until its fleet has room, sends them
// in batches, and leaves each cluster's StepWatch to report on them.
class EmrExecutor final : public Executor {
 public:
  // `emr` and `store` must outlive this. `lease_key` is for a pool.
  EmrExecutor(ExecutorSpec spec, aws::Emr& emr, JobStore& store, std::string lease_key);

  void submit(const std::vector<Ticket>& tickets) override;
  void watch(const Ticket& ticket, const std::string& owner) override;
  // Through the job store, since a cancelled step proves nothing about its processes.
  void stop(const Token& token) override { worker_.stop(token); }
  void abandon(const Token& token) override;
  void forget(const Token& token) override;
  std::vector<Report> poll() override;
  [[nodiscard]] Instant next_poll() const override;
  bool wind_down() override;

  [[nodiscard]] bool remote() const override { return true; }
  [[nodiscard]] bool shares_files() const override { return false; }
  [[nodiscard]] int appetite() const override;
  [[nodiscard]] std::string site() const override { return site_; }

 private:
  // One AddJobFlowSteps.
  struct Batch {
    std::shared_ptr<emr::Tenancy> cluster;
    std::vector<Pack> packs;
    aws::Call<Strings> call;
    // When its reply was lost, and from when a listing is wanted.
    std::optional<Instant> lost;
    Instant look_from;
  };

  void send();
  // These two are false if the batch is over.
  bool follow(Batch& batch);
  bool look_for(Batch& batch);
  void deliver(Batch& batch, const std::function<std::string(std::size_t)>& step_of_pack);

  void settle(const Token& token, emr::Tenancy& cluster, const std::string& step,
              std::size_t sharing);
  // False until the steps of every cluster that could have a sought attempt are listed.
  bool list_haunts();
  void search();

  ExecutorSpec spec_;
  std::string site_;
  aws::Emr& emr_;
  RemoteWorker worker_;
  std::vector<Report> reports_;
  Line line_{reports_};
  emr::Tenancies clusters_;
  std::unique_ptr<emr::Fleet> fleet_;
  std::list<Batch> batches_;

  // Attempts of earlier leaders, whose steps may be anywhere or nowhere.
  std::set<Token> sought_;
  Instant sought_since_;
  std::set<std::shared_ptr<emr::Tenancy>> searched_;
  std::string search_trouble_;
};

}  // namespace holdfast
