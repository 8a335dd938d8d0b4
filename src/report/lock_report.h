#pragma once

#include <optional>
#include <string>
#include <vector>

#include "locks/lock_directory.h"
#include "ports/ledger.h"

namespace holdfast {

// One lock that is held or waited for.
struct LockLine {
  std::string name;
  // The holder is a run of this ledger, or the owner of somebody else's lock file, or nobody.
  std::optional<Run> run;
  std::optional<ForeignLock> foreign;
  std::optional<Time> since;
  std::vector<RunId> waiting;
  std::size_t waiting_count = 0;
};

// By name. `ledger` is null if there is none yet.
std::vector<LockLine> report_locks(Ledger* ledger, const LockDirectory& directory,
                                   const RunOptions& options);

}  // namespace holdfast
