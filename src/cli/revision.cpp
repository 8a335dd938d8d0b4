#include "cli/revision.h"

#include "base/message.h"
#include "pipeline/read_file.h"
#include "pipeline/stored_plan.h"

namespace holdfast {

const PipelineFile& Reviser::file_at(const std::string& path) {
  if (path == project_.file_path()) return project_.file();
  if (path != other_file_.path) other_file_ = read_pipeline_file(path);
  return other_file_;
}

Draft Reviser::revise(Run run) {
  if (std::exchange(recipe_, run.recipe) != run.recipe) {
    blueprint_ = std::make_unique<Blueprint>(file_at(run.file), run.file, run.targets);
    const std::string before = project_.ledger().runs().plan(run.recipe);
    if (before != blueprint_->recipe.plan && !project_.quiet()) {
      for (const auto& change : describe_changes(decode_plan(before), *blueprint_->plan)) {
        say(fmt::format("since run {} was planned, {}", run.id, change));
      }
    }
  }
  // Its receipts and logs are in the store that it started with.
  RunOptions options = project_.run_options();
  options.fill_from(run.options);
  if (run.started) options.job_store = run.options.job_store;
  run.options = std::move(options);
  return redraft_run(*blueprint_, std::move(run));
}

}  // namespace holdfast
