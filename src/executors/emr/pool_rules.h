#pragma once

#include <optional>
#include <string>

#include "aws/emr.h"
#include "executors/emr/lease.h"
#include "pipeline/executor_spec.h"

// What makes a cluster one of a pool, in mrjob's terms.
namespace holdfast::emr {

class PoolRules {
 public:
  // `spec` must outlive this.
  explicit PoolRules(const EmrSpec& spec);

  // These two go by its name, which is all that a listing has.
  [[nodiscard]] bool in_pool(const aws::Cluster& cluster) const {
    return hash_in(cluster).has_value();
  }
  // Whether it is also what `cluster` in the file describes, if there is that.
  [[nodiscard]] bool matches(const aws::Cluster& cluster) const;

  [[nodiscard]] bool may_start() const { return !spec_.cluster.empty(); }
  // The steps that a cluster of ours runs at once.
  [[nodiscard]] int slots() const { return slots_; }
  // `nonce` lets the cluster be found if the reply to its start is lost.
  [[nodiscard]] std::string name_for(const std::string& nonce) const;
  // RunJobFlow's input: with the pool's tags, a lock and the idle timeout.
  [[nodiscard]] std::string start_request(const std::string& name, const std::string& key,
                                          const Term& term) const;

 private:
  [[nodiscard]] std::optional<std::string> hash_in(const aws::Cluster& cluster) const;

  const EmrSpec& spec_;
  std::string hash_;
  std::string label_ = "holdfast";
  int slots_ = 1;
};

// A key for the leases of one executor in this process.
std::string lease_key(std::string host, std::uint64_t random);

}  // namespace holdfast::emr
