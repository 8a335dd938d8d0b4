#include "base/message.h"

#include <fmt/core.h>

#include <cstdio>
#include <tuple>

namespace holdfast {

void say(std::string_view text) { write_to_stderr(fmt::format("holdfast: {}\n", text)); }

void write_to_stderr(std::string_view bytes) {
  std::ignore = std::fwrite(bytes.data(), 1, bytes.size(), stderr);
}

}  // namespace holdfast
