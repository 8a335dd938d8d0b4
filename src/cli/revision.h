#pragma once

#include <memory>

#include "cli/project.h"
#include "engine/draft.h"

namespace holdfast {

// Redrafts runs for `resume`, as their files now define them and with this command's options. It
// says on standard error what has changed, once for runs that share a recipe.
class Reviser {
 public:
  explicit Reviser(Project& project) : project_(project) {}

  Draft revise(Run run);
  // Of the last run revised.
  [[nodiscard]] const Blueprint& blueprint() const { return *blueprint_; }

 private:
  const PipelineFile& file_at(const std::string& path);

  Project& project_;
  // A run's file, if it is not the one that this command was given.
  PipelineFile other_file_;
  std::unique_ptr<Blueprint> blueprint_;
  // The recipe and the --from that these two are for.
  std::pair<RecipeId, std::optional<std::string>> last_;
  Strings redo_;
};

}  // namespace holdfast
