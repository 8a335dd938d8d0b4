#include "pipeline/executor_spec.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"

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
  visit("partition", spec.slurm.partition);
  visit("account", spec.slurm.account);
  visit("qos", spec.slurm.qos);
}

}  // namespace

std::string ExecutorSpec::encode() const {
  json object{{"type", name_of(type)}, {"poll_interval", poll_interval.count()}};
  visit_texts(*this, [&](const char* key, const std::string& text) {
    if (!text.empty()) object[key] = text;
  });
  if (!emr.cluster.empty()) {
    object["max_clusters"] = emr.max_clusters;
    object["idle_timeout"] = emr.idle_timeout.count();
  }
  if (!slurm.sbatch_args.empty()) object["sbatch_args"] = slurm.sbatch_args;
  if (slurm.max_queued != SlurmSpec{}.max_queued) object["max_queued"] = slurm.max_queued;
  return object.dump();
}

ExecutorSpec ExecutorSpec::decode(std::string_view text) {
  try {
    const json object = json::parse(text);
    const auto type = from_name<ExecutorType>(object.at("type").get<std::string>());
    if (!type)
      throw broken_error("the ledger has an executor of the type {}; upgrade holdfast",
                         object["type"].dump());
    ExecutorSpec spec{.type = *type,
                      .poll_interval = Duration{object.at("poll_interval").get<std::int64_t>()}};
    visit_texts(spec, [&](const char* key, std::string& to) { to = object.value(key, ""); });
    EmrSpec& emr = spec.emr;
    emr.max_clusters = object.value("max_clusters", emr.max_clusters);
    emr.idle_timeout = Duration{object.value("idle_timeout", emr.idle_timeout.count())};
    spec.slurm.sbatch_args = object.value("sbatch_args", Strings{});
    spec.slurm.max_queued = object.value("max_queued", spec.slurm.max_queued);
    return spec;
  } catch (const json::exception& error) {
    throw broken_error("the ledger is damaged: an executor cannot be read ({})", error.what());
  }
}

std::string ExecutorSpec::site() const {
  ExecutorSpec lean = *this;
  lean.emr.cluster.clear();
  lean.slurm = {};
  return lean.encode();
}

}  // namespace holdfast
