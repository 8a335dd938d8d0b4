#pragma once

#include <string>
#include <string_view>

#include "pipeline/plan.h"

// A plan as the ledger keeps it: JSON, with only the keys that differ from their defaults. This is
// part of the ledger's format.
namespace holdfast {

std::string encode_plan(const Plan& plan);
// Throws if `text` is damaged.
Plan decode_plan(std::string_view text);

std::string encode_params(const Params& params);

// One line for each action that was added, removed or changed.
Strings describe_changes(const Plan& before, const Plan& after);

}  // namespace holdfast
