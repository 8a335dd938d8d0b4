#pragma once

#include <optional>
#include <vector>

#include "aws/access.h"
#include "executors/emr/lease.h"
#include "pipeline/executor_spec.h"

// What commands other than leaders ask of EMR. These wait, and throw an Error if it gives no
// answer.
namespace holdfast::emr {

struct ClusterReport {
  aws::Cluster cluster;
  std::optional<Lock> lock;
  int running = 0;
  int pending = 0;

  [[nodiscard]] bool started_by_holdfast() const { return !cluster.tag(kStarterTag).empty(); }
};

// The executor's clusters, oldest first.
std::vector<ClusterReport> inspect(aws::Emr& emr, const EmrSpec& spec);

struct Reaped {
  std::string id;
  // Empty if it was shut down.
  std::string spared;
};
// Shuts down the pool's idle clusters that holdfast started, each under its lease.
std::vector<Reaped> reap(aws::Emr& emr, const EmrSpec& spec, const std::string& lease_key);

// Tries each right that the executor needs, with requests that change nothing.
std::vector<aws::Access> try_rights(aws::Emr& emr, const EmrSpec& spec);

}  // namespace holdfast::emr
