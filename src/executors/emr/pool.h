#pragma once

#include <map>

#include "executors/emr/member.h"
#include "executors/emr/nursery.h"

namespace holdfast::emr {

// Clusters that are shared by lease, with no state in common but their tags.
//
// Steps go first to free slots, then to new clusters while the pool may grow, and last into the
// shortest queues. Leaders that find the pool short at the same time all start clusters, so only
// the oldest `max_clusters` get work, and whoever started another one shuts it down. That is judged
// once a cluster is up and listed, by when those before it are listed too.
class Pool final : public Fleet {
 public:
  // `key` is from lease_key(). All else that is passed must outlive this.
  Pool(aws::Emr& emr, const ExecutorSpec& spec, Tenancies& clusters, std::string key);

  Placement place(int demand) override;
  std::optional<aws::Result<Strings>> haunts(Instant since) override;
  [[nodiscard]] bool busy() const override;
  void close() override;

 private:
  using Quotas = std::map<Member*, int>;
  struct Survey {
    // The clusters that may get our work; those of them that can now, nearest first; and whether
    // that is known of all.
    std::vector<Member*> candidates;
    std::vector<Member*> open;
    bool complete = true;
  };

  Member& member(const std::string& id);
  void raise_newborns();
  void judge(Member& young);
  // The pool's clusters that are not known to be ending, oldest first.
  [[nodiscard]] std::vector<const aws::Cluster*> living(const Roster& roster) const;
  std::vector<Member*> candidates(const Roster& roster);
  Survey survey(const Roster& roster);
  // Gives each cluster its share of the demand, and starts another if that is called for.
  Quotas allot(int demand, const Roster& roster, const Survey& survey);
  [[nodiscard]] int count_newborns() const;
  [[nodiscard]] int vacancies(const Roster& roster) const;
  News explain_wait(const Roster& roster, const Survey& survey);

  aws::Emr& emr_;
  const ExecutorSpec& spec_;
  Tenancies& clusters_;
  std::string key_;
  PoolRules rules_;
  Fresh<Roster> roster_;
  Nursery nursery_;
  std::map<std::string, Member> members_;
  // Nothing is decided on what was known before there was demand.
  std::optional<Instant> demand_since_;
  // Whether some of the demand had no place at the last tick.
  bool short_of_clusters_ = false;
  bool closed_ = false;
};

}  // namespace holdfast::emr
