#include <set>

#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "engine/retention.h"
#include "store/directory_store.h"

namespace holdfast::verbs {

Exit gc(Project& project) {
  const Duration age = project.settings().duration("older-than").value_or(std::chrono::days{30});
  std::size_t runs = 0;
  std::size_t files = 0;
  if (SqliteLedger* ledger = project.existing_ledger()) {
    std::set<std::string> stores{project.store_path({}), project.store_path(project.run_options())};
    for (auto& path : ledger->runs().job_stores()) stores.insert(std::move(path));
    runs = forget_runs(*ledger, wall_now() - age);
    for (const auto& path : stores) {
      DirectoryStore store{path};
      files += sweep_store(*ledger, store);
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
