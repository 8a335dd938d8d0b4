#include <set>

#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "engine/retention.h"

namespace holdfast::verbs {

Exit gc(Project& project) {
  const Duration age = project.settings().duration("older-than").value_or(std::chrono::days{30});
  std::size_t runs = 0;
  std::size_t files = 0;
  if (SqlLedger* ledger = project.existing_ledger()) {
    std::set<JobStore*> stores{&project.job_store({}), &project.job_store(project.run_options())};
    for (auto& path : ledger->runs().job_stores())
      stores.insert(&project.job_store({.job_store = std::move(path)}));
    for (const auto& site : ledger->jobs().remote_sites()) {
      const ExecutorSpec spec = ExecutorSpec::decode(site);
      stores.insert(&project.job_store({}, &spec));
      // Only attempts record this store, so make sure that it answers before they are forgotten.
      project.job_store({}, &spec).list(Part::stop);
    }
    runs = forget_runs(*ledger, wall_now() - age);
    for (JobStore* store : stores) {
      files += sweep_store(*ledger, *store,
                           !store->location().starts_with(project.state_directory() + "/"));
    }
  }
  if (project.json()) {
    print_line(fmt::format(R"({{"runs":{},"files":{}}})", runs, files));
  } else if (!project.quiet()) {
    print_line(fmt::format("deleted {} and {}", count_of(runs, "run"), count_of(files, "file")));
  }
  return Exit::ok;
}

}  // namespace holdfast::verbs
