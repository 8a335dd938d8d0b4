#include "cli/ini.h"

#include <ini.h>

#include <optional>

#include "base/error.h"
#include "base/message.h"
#include "base/text.h"

namespace holdfast {
namespace {

struct Reading {
  std::string_view rest;
  std::string_view section;
  int line = 0;
  std::vector<IniEntry> entries;
  // The first line of the section that has no `=`.
  std::optional<int> stray_line;
  std::optional<int> unsectioned_line;
};

// inih does not tell its handler the line, so it is fed from here.
char* next_line(char* buffer, int size, void* state) {
  auto& reading = *static_cast<Reading*>(state);
  if (reading.rest.empty()) return nullptr;
  ++reading.line;
  buffer[take_line(reading.rest).copy(buffer, static_cast<std::size_t>(size) - 1)] = '\0';
  return buffer;
}

int take_entry(void* state, const char* section, const char* key, const char* value) {
  auto& reading = *static_cast<Reading*>(state);
  if (*section == '\0' && !reading.unsectioned_line) reading.unsectioned_line = reading.line;
  if (lowercase(trim(section)) != reading.section) return 1;
  if (value != nullptr) {
    reading.entries.push_back({key, value, reading.line});
  } else if (!reading.stray_line) {
    reading.stray_line = reading.line;
  }
  return 1;
}

// A `;` starts a comment, but not between quotes. Nothing if the quotes are not closed.
std::optional<std::string> unquote(std::string_view value) {
  if (!value.starts_with('"') && !value.starts_with('\'')) {
    return std::string{trim(take_until(value, ';'))};
  }
  const std::size_t close = value.find(value.front(), 1);
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view after = trim(value.substr(close + 1));
  if (!after.empty() && !after.starts_with(';') && !after.starts_with('#')) return std::nullopt;
  return std::string{value.substr(1, close - 1)};
}

}  // namespace

std::vector<IniEntry> read_ini_section(std::string_view text, const std::string& path,
                                       std::string_view section) {
  if (text.find('\0') != std::string_view::npos) {
    throw usage_error("{} is not UTF-8 text; save it as UTF-8", path);
  }
  ini_allow_multiline = false;
  ini_allow_inline_comments = false;
  ini_allow_no_value = true;
  ini_use_stack = false;
  ini_max_line = ini_initial_alloc = static_cast<int>(text.size()) + 2;

  Reading reading{.rest = text, .section = section};
  const int bad_line = ini_parse_stream(next_line, &reading, take_entry, &reading);
  if (bad_line != 0)
    throw usage_error("{}:{}: this section's name has no closing ]", path, bad_line);
  if (reading.stray_line)
    throw usage_error("{}:{}: expected KEY = VALUE", path, *reading.stray_line);
  for (IniEntry& entry : reading.entries) {
    auto value = unquote(entry.value);
    if (!value)
      throw usage_error("{}:{}: the quotes must enclose the whole value", path, entry.line);
    if (entry.value.starts_with(*value) && value->find(" #") != std::string::npos) {
      throw usage_error("{}:{}: a comment starts with ; and a value with # needs quotes", path,
                        entry.line);
    }
    entry.value = std::move(*value);
  }
  if (reading.unsectioned_line && reading.entries.empty()) {
    say(fmt::format("warning: {}:{}: ignored, since it does not stand under [{}]", path,
                    *reading.unsectioned_line, section));
  }
  return reading.entries;
}

}  // namespace holdfast
