#pragma once

#include <optional>

#include "cli/detachment.h"
#include "cli/project.h"
#include "engine/draft.h"

// Leading one run in this process, as `run` and `resume` do.
namespace holdfast {

struct Led {
  RunId run = 0;
  // Nothing if the run was not this process's to start: its key is known, or another has it.
  std::optional<Exit> exit;
};

// For a run that is in other hands.
[[nodiscard]] Error occupied(const Project& project, const Run& run);

class Foreground {
 public:
  // With --detach, forks. The project's ledger is closed first.
  explicit Foreground(Project& project);

  // Leads the draft to its end, and reports on it. Throws an Error with Exit::locked if it cannot
  // have its locks. Ctrl-C or TERM cancels it.
  Led lead(const Blueprint& blueprint, Draft draft, bool reopen_ended);

  // How long --wait lets it wait.
  [[nodiscard]] Duration patience() const { return patience_; }

 private:
  Project& project_;
  Duration patience_;
  std::optional<Detachment> detachment_;
};

}  // namespace holdfast
