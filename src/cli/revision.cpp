#include "cli/revision.h"

#include <algorithm>

#include "base/message.h"
#include "pipeline/read_file.h"
#include "pipeline/stored_plan.h"

namespace holdfast {

namespace {

Strings actions_to_redo(const Plan& plan, const std::string& from, RunId run) {
  if (const Strings all = actions_of(plan); std::ranges::count(all, from) == 0) {
    throw usage_error("run {} has no action '{}' to go on from{}", run, printable(from),
                      suggestion(from, all));
  }
  return actions_from(plan, {from});
}

}  // namespace

const PipelineFile& Reviser::file_at(const std::string& path) {
  if (path == project_.file_path()) return project_.file();
  if (path != other_file_.path) other_file_ = read_pipeline_file(path);
  return other_file_;
}

Draft Reviser::revise(Run run) {
  auto from = project_.settings().text("from");
  if (!from) from = run.options.from;
  if (const std::pair request{run.recipe, from}; std::exchange(last_, request) != request) {
    const std::string before = project_.ledger().runs().plan(run.recipe);
    const Plan old_plan = decode_plan(before);
    Choice choice = old_plan.choice;
    if (from && is_text(*from) && std::ranges::count(choice.from, *from) == 0)
      choice.from.push_back(*from);
    blueprint_ = std::make_unique<Blueprint>(file_at(run.file), run.file, run.targets, choice);
    redo_ = from ? actions_to_redo(*blueprint_->plan, *from, run.id) : Strings{};
    if (before != blueprint_->recipe.plan && !project_.quiet()) {
      for (const auto& change : describe_changes(old_plan, *blueprint_->plan)) {
        say(fmt::format("since run {} was planned, {}", run.id, change));
      }
    }
  }
  // Its receipts and logs are in the store that it started with.
  RunOptions options = project_.run_options();
  options.fill_from(run.options);
  if (run.started) options.job_store = run.options.job_store;
  options.from = from;
  run.options = std::move(options);
  Draft draft = redraft_run(*blueprint_, std::move(run));
  draft.redo = redo_;
  return draft;
}

}  // namespace holdfast
