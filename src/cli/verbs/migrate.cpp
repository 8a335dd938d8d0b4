#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "ledger/postgres/move.h"
#include "report/json.h"

namespace holdfast::verbs {

Exit migrate(Project& project) {
  const auto url = project.ledger_url();
  if (!url)
    throw usage_error("name the database to move the ledger into, with --ledger postgresql://...");
  if (!SqliteLedger::exists(project.state_directory())) {
    throw usage_error("{} has no ledger to move", project.state_directory());
  }
  SqliteLedger from{project.state_directory(), SqliteLedger::Use::move};
  PgLedger to{*url, project.state_directory(), project.default_store()};
  move_ledger(from, to);
  const std::string& name = to.database().name();
  print_line(project.json()
                 ? dump({{"ledger", name}})
                 : fmt::format("the ledger is now {}; set that as `ledger` in holdfast.ini", name));
  return Exit::ok;
}

}  // namespace holdfast::verbs
