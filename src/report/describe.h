#pragma once

#include <array>
#include <string>

#include "ports/records.h"

// Records in words.
namespace holdfast {

// How many jobs are in each state.
class Census {
 public:
  void add(const Job& job, std::size_t count) {
    if (job.hook) {
      (job.state == JobState::failed ? failed_hooks_ : other_hooks_) += count;
      return;
    }
    (job.reused_from ? reused_ : counts_.at(static_cast<std::size_t>(job.state))) += count;
  }
  [[nodiscard]] std::size_t of(JobState state) const {
    return counts_.at(static_cast<std::size_t>(state));
  }
  // "12 jobs succeeded, 1 failed".
  [[nodiscard]] std::string describe() const;

 private:
  std::array<std::size_t, names(JobState{}).size()> counts_{};
  std::size_t reused_ = 0;
  std::size_t failed_hooks_ = 0;
  std::size_t other_hooks_ = 0;
};

// "transform[users]".
std::string job_label(const JobKey& key);
// "exit code 1", "timeout: stopped after 2h00m".
std::string describe(const Failure& failure);
// "its retry delay, until 2027-01-02 02:00:10".
std::string describe(const Wait& wait);
// "nightly date=2027-01-01".
std::string describe_request(const Run& run);

}  // namespace holdfast
