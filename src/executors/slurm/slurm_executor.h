#pragma once

#include <functional>
#include <map>

#include "executors/remote/line.h"
#include "executors/remote/remote_worker.h"
#include "executors/slurm/queue_watch.h"
#include "executors/slurm/quota.h"

namespace holdfast {

// Runs jobs through sbatch. Like tickets that wait in line go as one array, whose manifest in the
// job store lets a later leader tell which task has which.
class SlurmExecutor final : public Executor {
 public:
  // `store_at` gives the job store at a ticket's location, which must outlive this.
  SlurmExecutor(ExecutorSpec spec, std::function<JobStore&(const std::string&)> store_at);

  void submit(const std::vector<Ticket>& tickets) override;
  void watch(const Ticket& ticket, const std::string& owner) override;
  void stop(const Token& token) override;
  void abandon(const Token& token) override;
  void forget(const Token& token) override;
  void let_go(const Token& token) override;
  std::vector<Report> poll() override;
  [[nodiscard]] Instant next_poll() const override;
  bool wind_down() override;

  [[nodiscard]] bool remote() const override { return true; }
  [[nodiscard]] bool diagnoses() const override { return true; }
  [[nodiscard]] int appetite() const override;
  [[nodiscard]] std::string site() const override { return site_; }

 private:
  // One sbatch.
  struct Launch {
    std::string name;
    std::string store;
    std::vector<Pack> packs;
    // How many of our tasks were queued before it.
    int queued = 0;
    // Nothing once it has ended without saying whether the job was queued.
    std::optional<Subprocess> sbatch;
    Instant seen_awake;
    // When it ended so, and from when a listing is wanted.
    Instant lost;
    Instant look_from;
  };

  RemoteWorker& worker_in(const std::string& store);
  void launch();
  // These three are false once the launch is over.
  bool follow(Launch& launch);
  bool conclude(Launch& launch, const slurm::Submission& submission);
  bool look_for(Launch& launch);
  void deliver(const Launch& launch, const std::string& job);

  void settle(const Token& token, const slurm::Place& place, std::size_t position,
              std::size_t sharing);
  void search();
  void search_job(const std::string& name, const slurm::Queue& queue, JobStore& store);
  void tidy_manifests();

  ExecutorSpec spec_;
  std::string site_;
  std::function<JobStore&(const std::string&)> store_at_;
  std::map<std::string, RemoteWorker> workers_;
  std::vector<Report> reports_;
  Line line_{reports_};
  slurm::QueueWatch queue_;
  slurm::Quota quota_;
  std::size_t largest_array_ = 1000;
  std::optional<Launch> launch_;
  int launches_ = 0;
  Instant last_launch_;
  // Why Slurm took no more, the last time that it said.
  std::string limit_;

  // The worker in each attempt's store.
  std::unordered_map<Token, RemoteWorker*> worker_of_;
  // Attempts of earlier leaders whose tasks have yet to be found, and their claims' owners if
  // known.
  std::map<Token, std::string> sought_;
  Instant sought_since_;
  std::string search_trouble_;
  // The store of each manifest of ours, by its job's name.
  std::map<std::string, std::string> manifests_;
  std::set<std::string> left_behind_;
};

}  // namespace holdfast
