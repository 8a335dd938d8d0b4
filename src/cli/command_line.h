#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "cli/options.h"

namespace holdfast {

struct CommandLine {
  const VerbSpec* verb = nullptr;
  Strings operands;
  // By long name. A flag has "true" or "false".
  std::map<std::string_view, Strings> options;
};

// Nothing if it asked for help or the version, which has then been printed. Throws a usage error.
std::optional<CommandLine> parse_command_line(int argc, const char* const* argv);

}  // namespace holdfast
