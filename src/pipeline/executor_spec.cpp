#include "pipeline/executor_spec.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace holdfast {
namespace {

using nlohmann::json;

template <typename Spec, typename Visit>
void visit_texts(Spec& spec, Visit visit) {
  visit("name", spec.name);
  visit("job_store", spec.job_store);
  visit("region", spec.region);
  visit("cluster_id", spec.emr.cluster_id);
  visit("cluster_name", spec.emr.cluster_name);
  visit("pool", spec.emr.pool);
  visit("cluster", spec.emr.cluster);
}

}  // namespace

std::string ExecutorSpec::encode() const {
  json object{{"type", "emr"}, {"poll_interval", poll_interval.count()}};
  visit_texts(*this, [&](const char* key, const std::string& text) {
    if (!text.empty()) object[key] = text;
  });
  if (!emr.cluster.empty()) {
    object["max_clusters"] = emr.max_clusters;
    object["idle_timeout"] = emr.idle_timeout.count();
  }
  return object.dump();
}

ExecutorSpec ExecutorSpec::decode(std::string_view text) {
  try {
    const json object = json::parse(text);
    ExecutorSpec spec{.poll_interval = Duration{object.at("poll_interval").get<std::int64_t>()}};
    visit_texts(spec, [&](const char* key, std::string& to) { to = object.value(key, ""); });
    EmrSpec& emr = spec.emr;
    emr.max_clusters = object.value("max_clusters", emr.max_clusters);
    emr.idle_timeout = Duration{object.value("idle_timeout", emr.idle_timeout.count())};
    return spec;
  } catch (const json::exception& error) {
    throw broken_error("the ledger is damaged: an executor cannot be read ({})", error.what());
  }
}

std::string ExecutorSpec::site() const {
  ExecutorSpec lean = *this;
  lean.emr.cluster.clear();
  return lean.encode();
}

}  // namespace holdfast
