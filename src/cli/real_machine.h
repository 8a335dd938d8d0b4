#pragma once

#include <map>
#include <memory>
#include <vector>

#include "cli/project.h"
#include "ports/machine.h"

namespace holdfast {

// The world of a real leader.
class RealMachine final : public Machine {
 public:
  explicit RealMachine(Project& project) : project_(project) {}
  RealMachine(const RealMachine&) = delete;
  RealMachine& operator=(const RealMachine&) = delete;
  // Takes a few seconds at most to give back leases, cancel steps and tidy stores. All of that
  // sorts itself out if it is not done.
  ~RealMachine() override;

  Time time() override { return wall_now(); }
  Instant now() override { return steady_now(); }
  std::uint64_t random() override;
  Answer<OutputState> look_at(const std::string& path, Instant since) override;
  std::string read_lines(const std::string& path) override;
  Shipment ship(JobStore& store, const std::string& ledger, const std::string& path) override;
  std::string summary(const Run& run) override;
  JobStore& job_store(const RunOptions& options, const ExecutorSpec* spec) override {
    return project_.job_store(options, spec);
  }
  Executor& open_executor(const ExecutorSpec& spec) override;

 private:
  struct Shipped {
    FileInfo info;
    Shipment shipment;
    Instant good_until;
  };

  void wind_down();

  Project& project_;
  std::vector<std::unique_ptr<Executor>> executors_;
  std::map<std::pair<const JobStore*, std::string>, Shipped> shipped_;
};

}  // namespace holdfast
