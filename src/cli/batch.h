#pragma once

#include <string_view>

#include "ports/records.h"

namespace holdfast {

// `request` as changed by one line of a batch: {"key": ..., "params": {...}, "priority": ...}.
// Throws a usage error.
Run read_batch_line(std::string_view line, Run request);

}  // namespace holdfast
