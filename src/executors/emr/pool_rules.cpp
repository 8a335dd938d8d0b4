#include "executors/emr/pool_rules.h"

#include <nlohmann/json.hpp>

namespace holdfast::emr {
namespace {

using nlohmann::json;

constexpr std::string_view kSuffix = " pooling:";
// Where mrjob has its version. It joins only clusters with its own.
constexpr std::string_view kMaker = "holdfast";
constexpr std::size_t kLongestHost = 64;

}  // namespace

PoolRules::PoolRules(const EmrSpec& spec) : spec_(spec) {
  if (!may_start()) return;
  json cluster = json::parse(spec.cluster);
  label_ = cluster.value("Name", label_);
  slots_ = std::max(1, cluster.value("StepConcurrencyLevel", 1));
  // These do not change what a job finds there.
  for (const char* field : {"Name", "Tags", "LogUri"}) cluster.erase(field);
  hash_ = fmt::format("{:016x}", stable_hash(cluster.dump()));
}

std::optional<std::string> PoolRules::hash_in(const aws::Cluster& cluster) const {
  const std::size_t suffix = cluster.name.find(kSuffix);
  if (suffix == std::string::npos) return std::nullopt;
  std::string_view fields = std::string_view{cluster.name}.substr(suffix + kSuffix.size());
  take_until(fields, ',');
  if (take_until(fields, ',') != spec_.pool) return std::nullopt;
  return std::string{fields};
}

bool PoolRules::matches(const aws::Cluster& cluster) const {
  return may_start() ? hash_in(cluster) == hash_ : in_pool(cluster);
}

std::string PoolRules::name_for(const std::string& nonce) const {
  return fmt::format("{} {}{}{},{},{}", label_, nonce, kSuffix, kMaker, spec_.pool, hash_);
}

std::string PoolRules::start_request(const std::string& name, const std::string& key,
                                     const Term& term) const {
  json request = json::parse(spec_.cluster);
  request["Name"] = name;
  request["Instances"]["KeepJobFlowAliveWhenNoSteps"] = true;
  request["Instances"]["TerminationProtected"] = false;
  request["AutoTerminationPolicy"]["IdleTimeout"] = spec_.idle_timeout / 1s;
  for (const auto& [tag, value] : {std::pair{kPoolNameTag, spec_.pool},
                                   {kPoolHashTag, hash_},
                                   {kPoolLockTag, term.value},
                                   {kStarterTag, key}}) {
    request["Tags"].push_back({{"Key", tag}, {"Value", value}});
  }
  return request.dump();
}

std::string lease_key(std::string host, std::uint64_t random) {
  std::erase_if(host, [](char c) { return !is_word({&c, 1}, ".-_"); });
  return fmt::format("holdfast.{}.{:012x}", host.substr(0, kLongestHost), random >> 16U);
}

}  // namespace holdfast::emr
