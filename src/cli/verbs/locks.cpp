#include <fmt/format.h>

#include "base/message.h"
#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

std::string holder_of(const LockLine& lock) {
  if (lock.foreign)
    return fmt::format("pid {} ({})", printable(lock.foreign->pid), lock.foreign->path);
  if (!lock.run) return "nobody";
  const Run& run = *lock.run;
  if (!run.leader_alive) return fmt::format("run {} ({}, no leader)", run.id, name_of(run.state()));
  return fmt::format("run {} ({})", run.id, run.leader.describe());
}

std::string waiters_of(const LockLine& lock) {
  if (lock.waiting.empty()) return "";
  const std::size_t more = lock.waiting_count - lock.waiting.size();
  return fmt::format("run {}{}", fmt::join(lock.waiting, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace

Exit locks(Project& project) {
  const auto lines =
      report_locks(project.existing_ledger(), project.lock_directory(), project.run_options());
  if (project.json()) {
    JsonArray array;
    for (const LockLine& lock : lines) array.add(dump(lock_json(lock)));
    array.close();
    return Exit::ok;
  }
  std::vector<Strings> rows{{"LOCK", "HELD BY", "SINCE", "WAITING"}};
  for (const LockLine& lock : lines) {
    rows.push_back({printable(lock.name), holder_of(lock),
                    lock.since ? format_local(*lock.since) : "", waiters_of(lock)});
  }
  lines.empty() ? say("no locks are held") : print_table(rows);
  return Exit::ok;
}

}  // namespace holdfast::verbs
