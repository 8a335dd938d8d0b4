#include "engine/item_source.h"

#include "base/files.h"
#include "pipeline/expand.h"
#include "pipeline/limits.h"

namespace holdfast {

FoundItems find_items(const Services& services, const Run& run, const Action& action,
                      std::size_t other_jobs) {
  if (auto items = Items::known_ahead(action, run.params)) return {std::move(*items)};
  const std::string path = lines_path(action, run.params);
  if (const auto kept = services.ledger.jobs().lines(run.id, action.name, path)) {
    return {Items::from_lines(*kept, path)};
  }
  std::string text = services.machine.read_lines(path_from(parent_of(run.file), path));
  Items items = Items::from_lines(text, path);
  if (other_jobs + items.size() > kMaxJobs) {
    throw usage_error("{} takes the run past the limit of 10 million jobs", path);
  }
  if (items.repeats() > 0) {
    services.observer.notice(run.id, fmt::format("{} has {}; each item runs once", path,
                                                 count_of(items.repeats(), "repeated line")));
  }
  return {std::move(items), std::move(text)};
}

}  // namespace holdfast
