#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/text.h"
#include "base/time.h"

namespace holdfast {

inline constexpr std::string_view kLocalExecutor = "local";
// The tags of a pooled cluster. The first three are mrjob's.
inline constexpr std::string_view kPoolNameTag = "__mrjob_pool_name";
inline constexpr std::string_view kPoolHashTag = "__mrjob_pool_hash";
inline constexpr std::string_view kPoolLockTag = "__mrjob_pool_lock";
inline constexpr std::string_view kStarterTag = "__holdfast_started_by";

// Exactly one of cluster_id, cluster_name and pool is set.
struct EmrSpec {
  std::string cluster_id;
  std::string cluster_name;
  std::string pool;
  int max_clusters = 1;
  Duration idle_timeout = 10min;
  // RunJobFlow's fields, as JSON. Empty if no cluster may be started.
  std::string cluster;
};

struct SlurmSpec {
  // Each is empty for the site's default.
  std::string partition;
  std::string account;
  std::string qos;
  Strings sbatch_args;
  int max_queued = 1000;
};

enum class ExecutorType : std::uint8_t { emr, slurm };
constexpr auto names(ExecutorType /*unused*/) { return std::array{"emr", "slurm"}; }

// An entry of `executors`.
struct ExecutorSpec {
  std::string name;
  ExecutorType type = ExecutorType::emr;
  // A directory from the root, or s3://bucket/prefix. Empty for the run's.
  std::string job_store;
  // Empty for the one that the AWS CLI would use.
  std::string region;
  Duration poll_interval = 30s;
  // Only the one for its type counts.
  EmrSpec emr;
  SlurmSpec slurm;

  // As JSON. This is part of the ledger's format.
  [[nodiscard]] std::string encode() const;
  // Throws an Error if `text` is damaged.
  static ExecutorSpec decode(std::string_view text);
  // The same with only what it takes to find a job again. Each attempt keeps this, so that it can
  // be followed whatever becomes of the file.
  [[nodiscard]] std::string site() const;
};
using Executors = std::map<std::string, ExecutorSpec, std::less<>>;

}  // namespace holdfast
