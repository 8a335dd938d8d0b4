#pragma once

#include <string>
#include <string_view>

// The `format` at the root of every job store: the version of its layout and of ports/exchange.h.
namespace holdfast {

std::string store_format();
// Throws an Error unless this release can use a store whose `format` holds `text`.
void check_store_format(std::string_view text, const std::string& location);

}  // namespace holdfast
