#include "cli/settings.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/files.h"
#include "base/message.h"
#include "cli/ini.h"

namespace holdfast {
namespace {

constexpr std::size_t kLargestIni = 16U << 20U;

// lock_dir, lock-dir and lockDir are one key.
std::string folded(std::string_view key) {
  std::string letters = lowercase(key);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
  return letters;
}

const OptionSpec* option_for(const IniEntry& entry, const std::string& origin) {
  Strings known;
  for (const OptionSpec& option : all_options()) {
    if (option.name == "assume-dead" || option.name == "config") continue;
    if (folded(option.name) == folded(entry.key)) return &option;
    std::ranges::replace(known.emplace_back(option.name), '-', '_');
  }
  say(fmt::format("warning: {} is not a setting, and is ignored{}", origin,
                  suggestion(entry.key, known)));
  return nullptr;
}

}  // namespace

Settings::Settings(const CommandLine& line) {
  for (const auto& [name, texts] : line.options) {
    for (const auto& text : texts) values_[name].push_back({text, fmt::format("--{}", name)});
  }
  read_environment();
  if (const auto config = path("config")) {
    read_file(*config, true);
  } else {
    const std::string file = real_path(path("file").value_or("holdfast.yaml"));
    read_file(path_from(parent_of(file), "holdfast.ini"), false);
  }
}

void Settings::read_environment() {
  for (const OptionSpec& option : all_options()) {
    if (option.scope != OptionSpec::Scope::setting) continue;
    std::string variable = fmt::format("HOLDFAST_{}", option.name);
    for (char& c : variable) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
    const char* text = std::getenv(variable.c_str());
    if (text != nullptr && *text != '\0') add_weakest(option.name, {{text, variable}});
  }
}

void Settings::read_file(const std::string& path, bool required) {
  const auto text = read_users_file(path, kLargestIni);
  if (!text && required) throw usage_error("there is no settings file {}", path);
  std::map<std::string_view, std::vector<Value>> found;
  for (const IniEntry& entry : read_ini_section(text.value_or(""), path, "etl")) {
    const std::string origin = fmt::format("{}:{}: {}", path, entry.line, printable(entry.key));
    const OptionSpec* option = option_for(entry, origin);
    // An empty value leaves the default, but an empty prefix is a prefix.
    if (option != nullptr && (!entry.value.empty() || option->name == "lock-file-prefix")) {
      found[option->name].push_back({entry.value, origin, parent_of(path)});
    }
  }
  for (auto& [name, values] : found) add_weakest(name, std::move(values));
}

void Settings::add_weakest(std::string_view name, std::vector<Value> values) {
  std::vector<Value>& all = values_[name];
  all.insert(all.begin(), values.begin(), values.end());
}

const Settings::Value* Settings::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second.back();
}

bool Settings::on_command_line(std::string_view name) const {
  const Value* value = find(name);
  return value != nullptr && value->origin == fmt::format("--{}", name);
}

std::optional<std::string> Settings::text(std::string_view name) const {
  const Value* value = find(name);
  return value == nullptr ? std::nullopt : std::optional{value->text};
}

Strings Settings::all(std::string_view name) const {
  Strings texts;
  if (const auto found = values_.find(name); found != values_.end()) {
    for (const Value& value : found->second) texts.push_back(value.text);
  }
  return texts;
}

std::optional<std::string> Settings::path(std::string_view name) const {
  const Value* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (value->text.empty() || !is_text(value->text) || value->text.starts_with('~') ||
      value->text.starts_with('$') || value->text.find("://") != std::string::npos) {
    throw wrong(name, "a local path in UTF-8, with any ~ or variable spelt out");
  }
  return path_from(value->directory, value->text);
}

std::optional<bool> Settings::boolean(std::string_view name) const {
  const auto given = text(name);
  const auto value = given ? parse_boolean(*given) : std::nullopt;
  if (given && !value) throw wrong(name, "true or false");
  return value;
}

std::optional<int> Settings::integer(std::string_view name, int least) const {
  const auto given = text(name);
  if (!given) return std::nullopt;
  const auto value = parse_integer(*given);
  if (!value || *value < least || *value > std::numeric_limits<int>::max()) {
    throw wrong(name,
                least < 0 ? "a whole number" : fmt::format("a whole number from {} up", least));
  }
  return static_cast<int>(*value);
}

std::optional<Duration> Settings::duration(std::string_view name) const {
  const auto given = text(name);
  const auto value = given ? parse_duration(*given) : std::nullopt;
  if (given && !value) throw wrong(name, kDurationForms);
  return value;
}

Error Settings::wrong(std::string_view name, std::string_view expected) const {
  const Value& value = values_.at(name).back();
  return usage_error("{} must be {}, not '{}'", value.origin, expected, printable(value.text));
}

}  // namespace holdfast
