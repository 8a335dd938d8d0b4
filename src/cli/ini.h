#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

struct IniEntry {
  std::string key;
  std::string value;
  int line = 0;
};

// The entries of one section of an INI file, as PHP would read it. Other sections may hold
// anything. Throws a usage error that names the line.
std::vector<IniEntry> read_ini_section(std::string_view text, const std::string& path,
                                       std::string_view section);

}  // namespace holdfast
