#include "report/lock_report.h"

#include <map>
#include <utility>

namespace holdfast {

std::vector<LockLine> report_locks(Ledger* ledger, const LockDirectory& directory,
                                   const RunOptions& options) {
  std::map<std::string, LockLine> by_name;
  for (auto& lock : ledger == nullptr ? std::vector<LockSummary>{} : ledger->locks().summary()) {
    LockLine& line = by_name[lock.name];
    line.waiting = std::move(lock.waiting);
    line.waiting_count = lock.waiting_count;
    if (!lock.holder) continue;
    line.run = ledger->runs().find(lock.holder->run);
    line.since = lock.holder->since;
  }
  for (ForeignLock& file : directory.live(options)) {
    for (const auto& name : std::exchange(file.names, {})) {
      LockLine& line = by_name[name];
      if (line.run) continue;
      line.foreign = file;
      line.since = file.since;
    }
  }
  std::vector<LockLine> lines;
  for (auto& [name, line] : by_name) {
    line.name = name;
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace holdfast
