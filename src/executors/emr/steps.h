#pragma once

#include <map>

#include "aws/emr.h"
#include "ports/records.h"

// How attempts appear among a cluster's steps.
namespace holdfast::emr {

// A step that gives these tokens to the worker that `command` starts.
aws::Step make_step(Strings command, const Strings& tokens);

// A step that has some token among its words.
struct Sighting {
  // Without those words.
  aws::Step step;
  // How many tokens it has in all.
  std::size_t sharing = 0;
};

class StepIndex {
 public:
  StepIndex() = default;
  explicit StepIndex(const std::vector<aws::Step>& steps);

  // The step with this token and, unless that is empty, this id; or null. Of twins, one that has
  // not ended comes first.
  [[nodiscard]] const Sighting* find(const Token& token, const std::string& id = "") const;

 private:
  std::multimap<Token, Sighting> sightings_;
};

}  // namespace holdfast::emr
