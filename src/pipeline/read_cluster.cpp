#include "pipeline/read_cluster.h"

#include <nlohmann/json.hpp>
#include <set>

#include "pipeline/values.h"

namespace holdfast {
namespace {

using nlohmann::json;
using yaml::Node;
using Names = std::set<std::string_view>;

constexpr std::size_t kLongestName = 128;

// Scalars stay as typed, so it is a field's name in EMR's API that says whether it is text.
const Names kNumbers{"BidPriceAsPercentageOfOnDemandPrice",
                     "BlockDurationMinutes",
                     "CoolDown",
                     "EbsRootVolumeIops",
                     "EbsRootVolumeSize",
                     "EbsRootVolumeThroughput",
                     "EvaluationPeriods",
                     "InstanceCount",
                     "Iops",
                     "MaxCapacity",
                     "MaximumCapacityUnits",
                     "MaximumCoreCapacityUnits",
                     "MaximumOnDemandCapacityUnits",
                     "MinCapacity",
                     "MinimumCapacityUnits",
                     "Period",
                     "Priority",
                     "ScalingAdjustment",
                     "SizeInGB",
                     "StepConcurrencyLevel",
                     "TargetOnDemandCapacity",
                     "TargetSpotCapacity",
                     "Threshold",
                     "Throughput",
                     "TimeoutDurationMinutes",
                     "UtilizationPerformanceIndex",
                     "VolumesPerInstance",
                     "WeightedCapacity"};
const Names kBooleans{"EbsOptimized",         "Enabled",
                      "ExtendedSupport",      "KeepJobFlowAliveWhenNoSteps",
                      "TerminationProtected", "UnhealthyNodeReplacement",
                      "VisibleToAllUsers"};
// Maps whose keys are the user's own.
const Names kTextMaps{"AdditionalInfo", "Properties"};

const Strings kFields{"AdditionalInfo",
                      "Applications",
                      "AutoScalingRole",
                      "BootstrapActions",
                      "Configurations",
                      "CustomAmiId",
                      "EbsRootVolumeIops",
                      "EbsRootVolumeSize",
                      "EbsRootVolumeThroughput",
                      "ExtendedSupport",
                      "Instances",
                      "JobFlowRole",
                      "KerberosAttributes",
                      "LogEncryptionKmsKeyId",
                      "LogUri",
                      "ManagedScalingPolicy",
                      "MonitoringConfiguration",
                      "Name",
                      "OSReleaseLabel",
                      "PlacementGroupConfigs",
                      "ReleaseLabel",
                      "RepoUpgradeOnBoot",
                      "ScaleDownBehavior",
                      "SecurityConfiguration",
                      "ServiceRole",
                      "StepConcurrencyLevel",
                      "StepExecutionRoleArn",
                      "Tags",
                      "VisibleToAllUsers"};

json to_json(const Node& node, std::string_view field) {
  if (kBooleans.contains(field)) return yaml::as_boolean(node, field);
  if (kNumbers.contains(field)) {
    json number = json::parse(node.text, nullptr, false);
    if (!number.is_number()) throw Mistake{node.where, "{} must be a number", field};
    return number;
  }
  if (node.is_scalar()) return node.text;
  json tree = node.is_list() ? json::array() : json::object();
  for (const auto& [key, value] : node.entries) {
    if (key == nullptr) {
      tree.push_back(to_json(*value, ""));
    } else {
      tree[key->text] = to_json(*value, kTextMaps.contains(field) ? "" : key->text);
    }
  }
  return tree;
}

// The entries of a list of maps, which may be left out.
std::vector<const Node*> maps_in(const Node& parent, std::string_view field) {
  const Node* list = parent.find(field);
  if (list == nullptr) return {};
  if (!list->is_list()) throw Mistake{list->where, "{} must be a list", field};
  std::vector<const Node*> maps;
  for (const yaml::Entry& entry : list->entries) {
    yaml::as_map(*entry.value, fmt::format("each entry of {}", field));
    maps.push_back(entry.value);
  }
  return maps;
}

bool says(const Node& map, std::string_view field, std::string_view text) {
  const Node* value = map.find(field);
  return value != nullptr && value->text == text;
}

void check_release(const Node& cluster) {
  const Node* label = cluster.find("ReleaseLabel");
  if (label == nullptr)
    throw Mistake{cluster.where, "cluster needs ReleaseLabel, such as emr-7.5.0"};
  std::string_view rest = label->text;
  const bool labelled = take_until(rest, '-') == "emr";
  const std::int64_t major = parse_integer(take_until(rest, '.')).value_or(0);
  const std::pair release{major, parse_integer(take_until(rest, '.')).value_or(0)};
  if (!labelled || release < decltype(release){5, 30} || release == decltype(release){6, 0}) {
    throw Mistake{label->where,
                  "a cluster must shut itself down when idle, which takes a ReleaseLabel from "
                  "emr-5.30.0 or emr-6.1.0 on"};
  }
}

void check_instances(const Node& instances) {
  if (!instances.is_map()) throw Mistake{instances.where, "Instances must be a map"};
  if (const Node* on = instances.find("TerminationProtected");
      on != nullptr && yaml::as_boolean(*on, "TerminationProtected")) {
    throw Mistake{on->where, "a cluster with TerminationProtected might never shut down"};
  }
  if (const Node* on = instances.find("KeepJobFlowAliveWhenNoSteps");
      on != nullptr && !yaml::as_boolean(*on, "KeepJobFlowAliveWhenNoSteps")) {
    throw Mistake{on->where,
                  "a pooled cluster needs KeepJobFlowAliveWhenNoSteps; idle_timeout ends it"};
  }
  for (const char* field : {"InstanceGroups", "InstanceFleets"}) {
    for (const Node* group : maps_in(instances, field)) {
      const bool primary =
          says(*group, "InstanceRole", "MASTER") || says(*group, "InstanceFleetType", "MASTER");
      if (primary &&
          (says(*group, "InstanceCount", "3") || says(*group, "TargetOnDemandCapacity", "3"))) {
        throw Mistake{group->where,
                      "EMR protects a cluster with three primary nodes from termination, so it "
                      "might never shut down"};
      }
    }
  }
}

}  // namespace

std::string read_cluster(const Node& node) {
  if (const Node* policy = node.find("AutoTerminationPolicy")) {
    throw Mistake{policy->where,
                  "holdfast sets AutoTerminationPolicy, from the executor's idle_timeout"};
  }
  if (const Node* steps = node.find("Steps")) {
    throw Mistake{steps->where, "a pooled cluster starts with no Steps; use BootstrapActions"};
  }
  yaml::expect_keys(node, "cluster", kFields);
  check_release(node);
  if (const Node* instances = node.find("Instances")) check_instances(*instances);
  if (const Node* name = node.find("Name");
      name != nullptr && (yaml::as_text(*name, "Name").size() > kLongestName ||
                          name->text.find(" pooling:") != std::string::npos)) {
    throw Mistake{name->where, "Name has up to {} bytes, and holdfast adds the pool to it",
                  kLongestName};
  }
  for (const Node* tag : maps_in(node, "Tags")) {
    for (const std::string_view ours : {kPoolNameTag, kPoolHashTag, kPoolLockTag, kStarterTag}) {
      if (says(*tag, "Key", ours)) throw Mistake{tag->where, "holdfast sets the tag {}", ours};
    }
  }
  return to_json(node, "").dump();
}

}  // namespace holdfast
