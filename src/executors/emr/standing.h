#pragma once

#include <set>

#include "executors/emr/fleet.h"
#include "pipeline/executor_spec.h"

namespace holdfast::emr {

// One long-lived cluster, known by its id or its name. Steps queue on it, with no lease.
class Standing final : public Fleet {
 public:
  // All that is passed must outlive this.
  Standing(aws::Emr& emr, const ExecutorSpec& spec, Tenancies& clusters);

  Placement place(int demand) override;
  std::optional<aws::Result<Strings>> haunts(Instant since) override;

 private:
  // Sets cluster_, or says why not.
  News find_by_name();
  [[nodiscard]] Strings named_in(const aws::Listing<aws::Cluster>& roster) const;

  aws::Emr& emr_;
  const ExecutorSpec& spec_;
  Tenancies& clusters_;
  Fresh<aws::Listing<aws::Cluster>> roster_;
  std::optional<Instant> sought_since_;
  std::shared_ptr<Tenancy> cluster_;
  // A listing may show a cluster for a while after it has begun to shut down.
  std::set<std::string> ended_;
};

}  // namespace holdfast::emr
