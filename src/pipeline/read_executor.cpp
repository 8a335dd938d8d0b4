#include "pipeline/read_executor.h"

#include <algorithm>

#include "base/files.h"
#include "base/s3_url.h"
#include "pipeline/read_cluster.h"
#include "pipeline/values.h"

namespace holdfast {
namespace {

using yaml::Node;

constexpr std::size_t kLongestStore = 512;
constexpr std::size_t kLongestPoolName = 64;

std::string read_job_store(const Node& node, const std::string& directory) {
  std::string location = yaml::as_text(node, "job_store");
  while (location.size() > 1 && location.ends_with('/')) location.pop_back();
  const bool path = !location.empty() && location.find(':') == std::string::npos &&
                    !location.starts_with('~') && !location.starts_with('$');
  if ((!path && !S3Url::parse(location)) || location.size() > kLongestStore ||
      has_control_character(location) || location.find("${") != std::string::npos) {
    throw Mistake{node.where,
                  "job_store must be s3://BUCKET/PREFIX or a directory, of at most {} bytes, with "
                  "any ~ or variable spelt out",
                  kLongestStore};
  }
  return path ? path_from(directory, location) : location;
}

void read_pool(const Node& node, EmrSpec& emr) {
  const Node& pool = *node.find("pool");
  if (!is_word(emr.pool, "_.:/=+-@") || emr.pool.size() > kLongestPoolName) {
    throw Mistake{pool.where, "a pool's name has up to {} letters, digits and _ . : / = + - @",
                  kLongestPoolName};
  }
  if (const Node* most = node.find("max_clusters")) {
    emr.max_clusters = yaml::as_integer(*most, "max_clusters", 1);
  }
  if (const Node* cluster = node.find("cluster")) {
    emr.cluster = read_cluster(*cluster);
  }
  if (const Node* idle = node.find("idle_timeout")) {
    emr.idle_timeout = yaml::as_duration(*idle, "idle_timeout");
    if (emr.idle_timeout < 1min || emr.idle_timeout > std::chrono::days{7}) {
      throw Mistake{idle->where, "EMR takes an idle_timeout from 1m to 7d"};
    }
  }
}

EmrSpec read_emr(const yaml::Entry& entry, std::string_view what) {
  const Node& node = *entry.value;
  EmrSpec emr;
  int choices = 0;
  for (auto [key, text] : {std::pair{"cluster_id", &emr.cluster_id},
                           {"cluster_name", &emr.cluster_name},
                           {"pool", &emr.pool}}) {
    if (node.find(key) == nullptr) continue;
    *text = yaml::as_text(yaml::required(entry, key, what), key);
    choices += text->empty() ? 0 : 1;
  }
  if (choices != 1) {
    throw Mistake{entry.key->where, "{} takes exactly one of cluster_id, cluster_name and pool",
                  what};
  }
  if (const std::string& id = emr.cluster_id;
      !id.empty() && (!id.starts_with("j-") || !is_word(id, "-"))) {
    throw Mistake{node.find("cluster_id")->where, "cluster_id must be like j-2AXXXXXXGAPLF"};
  }
  if (!emr.pool.empty()) {
    read_pool(node, emr);
    return emr;
  }
  for (const char* key : {"max_clusters", "idle_timeout", "cluster"}) {
    if (const Node* value = node.find(key)) {
      throw Mistake{value->where, "{} is for a pool; holdfast never starts a standing cluster",
                    key};
    }
  }
  return emr;
}

void check_sbatch_argument(const Node& word) {
  // holdfast sets these, or they would change what sbatch does for it.
  static const Strings long_options{"--array",     "--job-name", "--requeue", "--wrap", "--wait",
                                    "--test-only", "--clusters", "--quiet",   "--hold"};
  static const Strings short_options{"-a", "-J", "-W", "-M", "-Q", "-H"};
  std::string_view text = word.text;
  const std::string option{take_until(text, '=')};
  if (std::ranges::count(long_options, option) +
          std::ranges::count(short_options, option.substr(0, 2)) >
      0) {
    throw Mistake{word.where, "holdfast cannot follow a job with sbatch's {}", option};
  }
  if (option.starts_with('-') && option.find(' ') != std::string::npos) {
    throw Mistake{word.where,
                  "each entry of sbatch_args is one word; write '{}' with '=', or as two",
                  word.text};
  }
}

SlurmSpec read_slurm(const Node& node) {
  SlurmSpec slurm;
  for (auto [key, text] : {std::pair{"partition", &slurm.partition},
                           {"account", &slurm.account},
                           {"qos", &slurm.qos}}) {
    if (const Node* value = node.find(key)) *text = yaml::as_text(*value, key);
  }
  if (const Node* most = node.find("max_queued"))
    slurm.max_queued = yaml::as_integer(*most, "max_queued", 1);
  if (const Node* words = node.find("sbatch_args")) {
    bool after_option = false;
    for (const Node* word : yaml::as_scalars(*words, "sbatch_args")) {
      check_sbatch_argument(*word);
      const bool option = word->text.starts_with('-');
      if (!option && !after_option)
        throw Mistake{word->where, "sbatch would take '{}' for a script", word->text};
      after_option = option && word->text.find('=') == std::string::npos;
      slurm.sbatch_args.push_back(word->text);
    }
  }
  return slurm;
}

}  // namespace

ExecutorSpec read_executor(const yaml::Entry& entry, const std::string& directory) {
  const Node& node = *entry.value;
  ExecutorSpec spec{.name = entry.key->text};
  const std::string what = fmt::format("executor '{}'", spec.name);
  if (spec.name == kLocalExecutor) throw Mistake{entry.key->where, "'local' is built in"};
  const Node& type = yaml::required(entry, "type", what);
  if (type.text == "slurm") {
    spec.type = ExecutorType::slurm;
    yaml::expect_keys(node, what,
                      {"type", "job_store", "poll_interval", "partition", "account", "qos",
                       "sbatch_args", "max_queued"});
    spec.slurm = read_slurm(node);
    if (const Node* store = node.find("job_store")) {
      if (in_s3(store->text))
        throw Mistake{store->where, "on Slurm, job_store is a directory that the nodes mount"};
      spec.job_store = read_job_store(*store, directory);
    }
  } else if (type.text == "emr") {
    yaml::expect_keys(node, what,
                      {"type", "job_store", "poll_interval", "region", "cluster_id", "cluster_name",
                       "pool", "max_clusters", "idle_timeout", "cluster"});
    spec.emr = read_emr(entry, what);
    spec.job_store = read_job_store(yaml::required(entry, "job_store", what), directory);
    if (const Node* region = node.find("region")) spec.region = read_region(*region);
  } else {
    throw Mistake{type.where, "an executor's type must be slurm or emr"};
  }
  if (const Node* interval = node.find("poll_interval")) {
    spec.poll_interval = yaml::as_duration(*interval, "poll_interval");
    if (spec.poll_interval == 0s)
      throw Mistake{interval->where, "poll_interval must be above zero"};
  }
  return spec;
}

std::string read_region(const Node& node) {
  if (!is_word(yaml::as_text(node, "region"), "-")) {
    throw Mistake{node.where, "region must be like us-east-1"};
  }
  return node.text;
}

}  // namespace holdfast
