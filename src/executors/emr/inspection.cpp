#include "executors/emr/inspection.h"

#include <list>

#include "executors/emr/member.h"
#include "executors/emr/pool_rules.h"

namespace holdfast::emr {
namespace {

using Roster = aws::Listing<aws::Cluster>;
using Steps = aws::Listing<aws::Step>;

constexpr Duration kTick = 100ms;
// Enough for a lease, and for a few tries at shutting down.
constexpr Duration kLongestReap = 45s;
constexpr int kMostThrottles = 5;
const std::string kNoCluster = "j-0000000000000";

template <typename T, typename Start>
aws::Result<T> ask(aws::Emr& emr, Start start) {
  for (int tries = 1;; ++tries) {
    auto result = aws::await<T>(emr.gateway(), start);
    const auto* failure = std::get_if<aws::Failure>(&result);
    if (failure == nullptr || failure->kind != aws::Failure::Kind::throttled ||
        tries == kMostThrottles)
      return result;
  }
}

aws::Result<Roster> list_clusters(aws::Emr& emr) {
  return ask<Roster>(emr, [&](const auto& done) { emr.list_clusters(done); });
}

Strings ids_in(Roster roster, const EmrSpec& spec) {
  std::ranges::sort(roster.items, {}, &aws::Cluster::created);
  const PoolRules rules{spec};
  Strings ids;
  for (const aws::Cluster& cluster : roster.items) {
    if (spec.pool.empty() ? cluster.name == spec.cluster_name : rules.in_pool(cluster))
      ids.push_back(cluster.id);
  }
  return ids;
}

std::string why_keep(const ClusterReport& report) {
  if (!report.started_by_holdfast()) return "holdfast did not start it";
  if (report.lock) return "it is leased by " + printable(report.lock->key);
  if (report.running + report.pending > 0) return "it has steps";
  return report.cluster.state == "WAITING" ? "" : "it is " + printable(report.cluster.state);
}

}  // namespace

std::vector<ClusterReport> inspect(aws::Emr& emr, const EmrSpec& spec) {
  const Strings ids = spec.cluster_id.empty()
                          ? ids_in(aws::or_throw(list_clusters(emr), "list clusters"), spec)
                          : Strings{spec.cluster_id};
  std::vector<ClusterReport> reports;
  for (const std::string& id : ids) {
    ClusterReport& report = reports.emplace_back();
    report.cluster =
        aws::or_throw(ask<aws::Cluster>(emr, [&](const auto& done) { emr.describe(id, done); }),
                      "describe " + id);
    report.lock = Lock::on(report.cluster);
    const Steps steps =
        aws::or_throw(ask<Steps>(emr, [&](const auto& done) { emr.active_steps(id, done); }),
                      "list the steps of " + id);
    for (const aws::Step& step : steps.items)
      ++(step.state == "PENDING" ? report.pending : report.running);
  }
  return reports;
}

std::vector<Reaped> reap(aws::Emr& emr, const EmrSpec& spec, const std::string& lease_key) {
  std::vector<Reaped> reaped;
  std::vector<Report> unheard;
  Tenancies clusters{emr, kLongestReap, unheard};
  std::list<Member> doomed;
  for (const ClusterReport& report : inspect(emr, spec)) {
    if (std::string why = why_keep(report); !why.empty()) {
      reaped.push_back({report.cluster.id, std::move(why)});
    } else {
      doomed.emplace_back(clusters.get(report.cluster.id), lease_key, kLongestReap).role =
          Member::Role::unwanted;
    }
  }
  for (const Instant deadline = emr.now() + kLongestReap; !doomed.empty();
       emr.gateway().wait(emr.now() + kTick)) {
    doomed.remove_if([&](Member& member) {
      member.tend(false, false);
      std::string spared = member.spared();
      if (!member.lease.rival().empty())
        spared = "it is leased by " + printable(member.lease.rival());
      if (const aws::Failure* refusal = member.lease.refusal()) spared = refusal->describe();
      const bool ended = member.role == Member::Role::ended;
      const bool late = emr.now() > deadline;
      if (!ended && !late && (spared.empty() || !member.lease.settled())) return false;
      if (!ended && spared.empty()) spared = "EMR did not answer in time";
      reaped.push_back({member.cluster->facts.id, ended ? "" : spared});
      return true;
    });
  }
  return reaped;
}

std::vector<aws::Access> try_rights(aws::Emr& emr, const EmrSpec& spec) {
  std::vector<aws::Access> tried;
  std::string id = spec.cluster_id;
  if (id.empty()) {
    const auto roster = list_clusters(emr);
    tried.push_back(aws::access_from("elasticmapreduce:ListClusters", roster));
    if (!tried.back().problem.empty()) return tried;
    const Strings ids = ids_in(std::get<Roster>(roster), spec);
    id = ids.empty() ? kNoCluster : ids.front();
    if (spec.pool.empty() && ids.size() != 1) {
      tried.push_back(
          {"a cluster named " + spec.cluster_name, fmt::format("EMR lists {}", ids.size())});
    }
  }
  const auto described = ask<aws::Cluster>(emr, [&](const auto& done) { emr.describe(id, done); });
  tried.push_back(
      aws::access_from("elasticmapreduce:DescribeCluster", described, id == kNoCluster));
  if (const auto* failure = std::get_if<aws::Failure>(&described);
      failure != nullptr && !failure->denied() && id != kNoCluster) {
    tried.back().what = "the cluster " + id;
    return tried;
  }
  if (const auto* cluster = std::get_if<aws::Cluster>(&described);
      cluster != nullptr && cluster->ending()) {
    tried.push_back({"the cluster " + id, "it is " + cluster->state});
  }

  // EMR looks at who asks before it looks at what is asked, so any other refusal shows the right.
  const auto probe = [&]<typename T>(const char* operation, const T& /*result*/, auto start) {
    tried.push_back(
        aws::access_from(fmt::format("elasticmapreduce:{}", operation), ask<T>(emr, start), true));
  };
  probe("ListSteps", Steps{}, [&](const auto& done) { emr.active_steps(id, done); });
  probe("AddJobFlowSteps", Strings{},
        [&](const auto& done) { emr.add_steps(id, {}, kNever, done); });
  probe("CancelSteps", aws::Nothing{},
        [&](const auto& done) { emr.cancel_steps(id, {"s-0000000000000"}, done); });
  if (spec.pool.empty()) return tried;
  probe("AddTags", aws::Nothing{},
        [&](const auto& done) { emr.add_tag(id, "", "", kNever, done); });
  probe("RemoveTags", aws::Nothing{},
        [&](const auto& done) { emr.remove_tag(id, "__holdfast_check", kNever, done); });
  if (spec.cluster.empty()) return tried;
  tried.push_back(
      {.what = "elasticmapreduce:RunJobFlow, iam:PassRole and elasticmapreduce:TerminateJobFlows",
       .tried = false});
  return tried;
}

}  // namespace holdfast::emr
