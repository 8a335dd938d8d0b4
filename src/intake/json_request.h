#pragma once

#include <string_view>

#include "ports/records.h"

namespace holdfast {

// These throw a usage error. A list or an object among the parameters becomes JSON text.

// `request` as changed by one line of a batch: {"key": ..., "params": {...}, "priority": ...}.
Run read_batch_line(std::string_view line, Run request);

// The fields of a message, but for those that are null.
Params read_message_fields(std::string_view message);

}  // namespace holdfast
