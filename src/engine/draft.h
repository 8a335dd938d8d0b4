#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pipeline/plan.h"
#include "ports/ledger.h"

// Runs that the ledger does not have yet, or not in this form. All is checked here, so that a
// mistake is a usage error and nothing is written.
namespace holdfast {

// Some targets of a file, planned once for any number of runs.
struct Blueprint {
  // `file` must outlive this. `path` is its absolute path.
  Blueprint(const PipelineFile& file, std::string path, Strings targets, const Choice& choice = {});

  const PipelineFile& file;
  std::shared_ptr<const Plan> plan;
  Parameters params;
  Recipe recipe;
};

struct Draft {
  // All but the recipe's id.
  Run run;
  Strings locks;
  std::optional<KeyUse> key;
  // For a resumed run, the actions whose jobs run again even if they succeeded.
  Strings redo;
};

// `request` has the parameters as they were given, and whatever else the user chose.
Draft draft_run(const Blueprint& blueprint, Run request);

// `run` as the blueprint now defines it. It keeps its parameters, and gains new ones' defaults.
Draft redraft_run(const Blueprint& blueprint, Run run);

// The earlier use of the draft's key. Throws a usage error if that was for something else.
std::optional<KeyUse> known_key(Ledger& ledger, const Draft& draft);
// Ties the draft's key, if it has one, to a run.
void bind_key(Ledger& ledger, const Draft& draft, RunId run);

}  // namespace holdfast
