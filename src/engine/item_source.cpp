#include "engine/item_source.h"

#include "pipeline/expand.h"
#include "pipeline/limits.h"

namespace holdfast {

std::optional<Items> settled_items(JobBook* jobs, const Run& run, const Plan& plan, StepId step) {
  if (auto items = known_items(plan, step, run.params)) return items;
  const Action& origin = plan.origin_of(step);
  const std::string path = lines_path(origin, run.params);
  const auto kept = jobs == nullptr ? std::nullopt : jobs->lines(run.id, origin.name, path);
  if (!kept) return std::nullopt;
  return chosen_items(plan, Items::from_lines(*kept, path));
}

void check_chosen_items(JobBook* jobs, const Run& run, const Plan& plan, const Items* fresh,
                        StepId origin) {
  Strings missing = plan.choice.items;
  for (StepId id = 0; id < plan.steps.size() && !missing.empty(); ++id) {
    if (!plan.steps[id].has_jobs()) continue;
    const auto items = fresh != nullptr && plan.steps[id].origin == origin
                           ? *fresh
                           : settled_items(jobs, run, plan, id);
    if (!items) return;
    std::erase_if(missing,
                  [&](const std::string& item) { return !item.empty() && items->find(item); });
  }
  if (!missing.empty())
    throw usage_error("no action of this run has the item '{}'", printable(missing.front()));
}

FoundItems find_items(Machine& machine, JobBook* jobs, const Run& run, const Plan& plan,
                      StepId step, std::size_t other_jobs) {
  FoundItems found;
  if (auto items = settled_items(jobs, run, plan, step)) {
    found.items = std::move(*items);
  } else {
    const std::string path = lines_path(plan.origin_of(step), run.params);
    found.fresh_lines = machine.read_lines(path_from(parent_of(run.file), path));
    Items all = Items::from_lines(*found.fresh_lines, path);

    found.repeats = all.repeats();
    found.items = chosen_items(plan, std::move(all));
    check_chosen_items(jobs, run, plan, &found.items, plan.steps[step].origin);
  }
  const auto& each = plan.origin_of(step).for_each;
  if (each && each->source == ItemSource::lines && other_jobs + found.items.size() > kMaxJobs) {
    throw usage_error("{} takes the run past the limit of 10 million jobs",
                      lines_path(plan.origin_of(step), run.params));
  }
  return found;
}

}  // namespace holdfast
