#pragma once

#include <set>
#include <unordered_map>

#include "engine/reuse.h"
#include "engine/services.h"

namespace holdfast {

// The values that jobs pass on through $HOLDFAST_OUTPUT.

// Reads what a job wrote there. The last line for a name counts. Throws a usage error, which does
// not repeat the text.
Params read_values(std::string_view text, const Params& params);

// Gives each job of a run the values of those that it needs.
class Inheritance {
 public:
  // All must outlive this.
  Inheritance(const Services& services, const Run& run, const Plan& plan, const Reuse& reuse)
      : services_(services), run_(run), plan_(plan), reuse_(reuse) {}

  // Only once the ledger has their verdicts. A name that they give different values has none.
  // Throws a usage error if there is too much for an environment.
  Params values_for(StepId step, const std::string& item);

 private:
  struct Pool {
    Params values;
    std::set<std::string> disputed;
  };

  void gather(StepId need, const std::optional<std::string>& item, Pool& pool);

  Services services_;
  const Run& run_;
  const Plan& plan_;
  const Reuse& reuse_;
  // What all the jobs of a step with for_each get.
  std::unordered_map<StepId, Pool> common_;
  std::set<std::pair<StepId, std::string>> warned_;
};

}  // namespace holdfast
