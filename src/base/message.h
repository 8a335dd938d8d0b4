#pragma once

#include <string_view>

namespace holdfast {

// Writes "holdfast: <text>" to standard error. A failure to write is ignored: a closed terminal or
// a full log must not end a run.
void say(std::string_view text);
// The same, with nothing added.
void write_to_stderr(std::string_view bytes);

}  // namespace holdfast
