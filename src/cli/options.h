#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/error.h"

// Every verb and option, once. The command line, its help, the environment and the INI file are all
// read from these tables.
namespace holdfast {

class Project;

struct OptionSpec {
  // A setting is taken by every verb, and also read from HOLDFAST_<NAME>.
  enum class Scope : std::uint8_t { verb, global, setting };

  std::string_view name;
  // Other spellings, such as "-f".
  std::string_view aliases;
  Scope scope = Scope::verb;
  // Empty for a flag, which takes a value only after `=`.
  std::string_view value_name;
  std::string_view help;
};

struct VerbSpec {
  std::string_view name;
  Exit (*run)(Project&) = nullptr;
  std::string_view operands;
  int least_operands = 0;
  // -1 for any number.
  int most_operands = 0;
  // Separated by spaces.
  std::string_view options;
  // Empty for a verb that only holdfast itself uses.
  std::string_view help;
};

std::span<const OptionSpec> all_options();
std::span<const VerbSpec> all_verbs();

}  // namespace holdfast
