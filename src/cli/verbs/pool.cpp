#include <set>

#include "base/host.h"
#include "base/message.h"
#include "cli/cloud.h"
#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "executors/emr/inspection.h"
#include "executors/emr/pool_rules.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

Json to_json(const ExecutorSpec& spec, const emr::ClusterReport& report) {
  const aws::Cluster& cluster = report.cluster;
  const auto& lock = report.lock;
  return {{"executor", spec.name},
          {"pool", text_or_null(spec.emr.pool)},
          {"id", cluster.id},
          {"name", cluster.name},
          {"state", cluster.state},
          {"created", format_utc(cluster.created)},
          {"started_by_holdfast", report.started_by_holdfast()},
          {"slots", cluster.slots},
          {"running", report.running},
          {"pending", report.pending},
          {"lease",
           lock ? Json{{"holder", lock->key}, {"expires", format_utc(lock->expiry)}} : Json{}}};
}

Strings to_row(const ExecutorSpec& spec, const emr::ClusterReport& report) {
  const aws::Cluster& cluster = report.cluster;
  const auto& lock = report.lock;
  return {spec.name,
          printable(cluster.id),
          printable(cluster.state),
          format_local(cluster.created),
          fmt::format("{} of {}", report.running, cluster.slots),
          std::to_string(report.pending),
          lock ? fmt::format("{}, for {}", printable(lock->key),
                             format_duration(lock->expiry - cluster.date.value_or(wall_now())))
               : ""};
}

Exit show(Project& project) {
  Exit exit = Exit::ok;
  Json all = Json::array();
  std::vector<Strings> rows{
      {"EXECUTOR", "CLUSTER", "STATE", "CREATED", "RUNNING", "PENDING", "LEASE"}};
  for (const auto& [name, spec] : project.file().executors) {
    if (spec.type != ExecutorType::emr) continue;
    try {
      for (const emr::ClusterReport& report :
           emr::inspect(project.cloud().emr(spec.region), spec.emr)) {
        all.push_back(to_json(spec, report));
        rows.push_back(to_row(spec, report));
      }
    } catch (const Error& error) {
      say(fmt::format("executor {}: {}", name, error.what()));
      exit = error.exit();
    }
  }
  if (project.json()) {
    print_line(dump(all));
  } else if (!all.empty()) {
    print_table(rows);
  } else if (exit == Exit::ok) {
    say(fmt::format("no executor of {} has a cluster", project.file_name()));
  }
  return exit;
}

void reap(Project& project) {
  Json all = Json::array();
  std::set<std::pair<std::string, std::string>> pools;
  for (const auto& [name, spec] : project.file().executors) {
    if (spec.emr.pool.empty() || !pools.emplace(spec.region, spec.emr.pool).second) continue;
    for (const auto& [id, spared] : emr::reap(project.cloud().emr(spec.region), spec.emr,
                                              emr::lease_key(host_name(), random_bits()))) {
      all.push_back(
          {{"id", id}, {"ended", spared.empty()}, {"kept_because", text_or_null(spared)}});
      if (!project.json())
        print_line(spared.empty() ? id + " is shutting down"
                                  : fmt::format("{} is kept: {}", id, spared));
    }
  }
  if (project.json()) {
    print_line(dump(all));
  } else if (all.empty()) {
    say(fmt::format("no pool of {} has a cluster", project.file_name()));
  }
}

}  // namespace

Exit pool(Project& project) {
  const Strings& operands = project.operands();
  if (!operands.empty() && operands[0] != "reap") throw usage_error("usage: holdfast pool [reap]");
  if (operands.empty()) return show(project);
  reap(project);
  return Exit::ok;
}

}  // namespace holdfast::verbs
