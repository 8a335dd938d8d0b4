#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/presence.h"
#include "executors/local/vigil.h"
#include "ports/executor.h"
#include "worker/channel.h"

namespace holdfast {

// Runs jobs on this machine, under one worker process that it starts when first needed. Destroying
// it leaves the worker and its jobs running.
class LocalExecutor final : public Executor {
 public:
  explicit LocalExecutor(std::string presence_path) : presence_(std::move(presence_path)) {}

  void submit(const std::vector<Ticket>& tickets) override;
  void watch(const Ticket& ticket, const std::string& owner) override;
  void stop(const Token& token) override;
  void forget(const Token& token) override;
  std::vector<Report> poll() override;
  [[nodiscard]] Instant next_poll() const override;
  [[nodiscard]] bool remote() const override { return false; }
  [[nodiscard]] std::string site() const override;

  // Readable when poll() has news; -1 with no worker.
  [[nodiscard]] int fd() const { return worker_ ? worker_->channel.fd() : -1; }

 private:
  struct Worker {
    ProcessId process;
    Channel channel;
  };

  static Worker start_worker(const std::string& presence_path);
  void hear_worker(Worker& worker);
  void keep_vigil();

  Presence presence_;
  std::optional<Worker> worker_;
  // What the worker has been ordered to run, and has not finished.
  std::unordered_map<Token, Ticket> ordered_;
  std::map<Token, Vigil> watched_;
  Instant next_vigil_;
  std::vector<Report> reports_;
};

}  // namespace holdfast
