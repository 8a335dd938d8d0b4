#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "pipeline/definition.h"

namespace holdfast {

inline constexpr std::string_view kItem = "item";

// Replaces each `${name}` once, so a value that holds `${` stays text. `$${` gives a literal `${`.
// A `${` that is never closed is looked up under the empty name.
std::string substitute(std::string_view text,
                       const std::function<std::string_view(std::string_view)>& value_of);

// The same, for text that was checked when its file was read.
std::string substitute(std::string_view text, const Params& params, std::string_view item = {});

// Whether `text` has `${name}`.
bool mentions(std::string_view text, std::string_view name);

}  // namespace holdfast
