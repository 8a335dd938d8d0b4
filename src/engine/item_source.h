#pragma once

#include <optional>

#include "engine/services.h"
#include "pipeline/items.h"

namespace holdfast {

struct FoundItems {
  Items items;
  // The text of a file of lines that was read just now, and must be kept in the ledger.
  std::optional<std::string> fresh_lines;
};

// The items of an action that has become ready. `other_jobs` is how many the run has besides. A
// usage error means that the action can never run; any other Error, that this must be tried again.
FoundItems find_items(const Services& services, const Run& run, const Action& action,
                      std::size_t other_jobs);

}  // namespace holdfast
