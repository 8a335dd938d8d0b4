#include "executors/emr/standing.h"

namespace holdfast::emr {

Standing::Standing(aws::Emr& emr, const ExecutorSpec& spec, Tenancies& clusters)
    : emr_(emr),
      spec_(spec),
      clusters_(clusters),
      roster_(emr, [&emr](auto done) { emr.list_clusters(std::move(done)); }) {
  if (!spec.emr.cluster_id.empty()) cluster_ = clusters.get(spec.emr.cluster_id);
}

Placement Standing::place(int demand) {
  if (demand == 0) {
    sought_since_.reset();
    return {};
  }
  if (cluster_ && cluster_->ending()) {
    if (spec_.emr.cluster_name.empty()) {
      return {.rest = news::Rejected{
                  fmt::format("cluster {} has shut down, or is doing so", cluster_->facts.id)}};
    }
    ended_.insert(std::exchange(cluster_, nullptr)->facts.id);
  }
  if (!cluster_) {
    if (News why = find_by_name(); !cluster_) return {.rest = std::move(why)};
  }

  Tenancy& cluster = *cluster_;
  const std::string& id = cluster.facts.id;
  const aws::Failure* trouble = cluster.trouble();
  Placement placement{.rest = trouble != nullptr ? news_of(*trouble, "a call about " + id)
                                                 : news::Held{}};
  if (!cluster.receptive()) return placement;
  if (cluster.room() == 0 && cluster.own() + cluster.lingering() == 0) {
    // No job of ours will end there and show room, so the engine is left to try again.
    cluster.forget_load();
    return {.rest = news::Deferred{
                false, fmt::format("{} has {} active steps", id, aws::kMostActiveSteps)}};
  }
  // With half a cluster's worth queued there is no hurry, and waiting makes the batch larger.
  const int steps =
      cluster.own() > aws::kMostActiveSteps / 2 ? 0 : std::min(demand, cluster.room());
  if (steps > 0) placement.offers.push_back({cluster_, steps});
  if (steps < demand && trouble == nullptr) placement.rest = news::Held{"room on " + id, true};
  return placement;
}

News Standing::find_by_name() {
  const std::string& name = spec_.emr.cluster_name;
  if (!sought_since_) sought_since_ = emr_.now();
  const auto* roster = roster_.since(*sought_since_, spec_.poll_interval);
  if (const aws::Failure* trouble = roster_.trouble()) return news_of(*trouble, "to list clusters");
  if (roster == nullptr) return news::Held{};
  const Strings ids = named_in(*roster);
  if (ids.size() > 1) {
    return news::Rejected{
        fmt::format("{} are all named '{}'; choose one with cluster_id", join_some(ids), name)};
  }
  if (!ids.empty()) cluster_ = clusters_.get(ids.front());
  return news::Held{fmt::format("a cluster named '{}'; EMR lists none", name)};
}

Strings Standing::named_in(const aws::Listing<aws::Cluster>& roster) const {
  Strings ids;
  for (const aws::Cluster& cluster : roster.items) {
    if (cluster.name == spec_.emr.cluster_name && !ended_.contains(cluster.id))
      ids.push_back(cluster.id);
  }
  return ids;
}

std::optional<aws::Result<Strings>> Standing::haunts(Instant since) {
  if (!spec_.emr.cluster_id.empty()) return Strings{spec_.emr.cluster_id};
  if (const auto* roster = roster_.since(since)) return named_in(*roster);
  if (const aws::Failure* trouble = roster_.trouble()) return *trouble;
  return std::nullopt;
}

}  // namespace holdfast::emr
