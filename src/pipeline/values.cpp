#include "pipeline/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace holdfast::yaml {
namespace {

Mistake wrong_value(const Node& node, std::string_view what, std::string_view expected) {
  std::string found = node.text.empty() ? "empty" : fmt::format("'{:.80}'", node.text);
  if (!node.is_scalar()) found = node.is_list() ? "a list" : "a map";
  return {node.where, "{} must be {}, not {}", what, expected, found};
}

}  // namespace

const std::string& as_text(const Node& node, std::string_view what) {
  if (!node.is_scalar()) throw wrong_value(node, what, "text");
  return node.text;
}

int as_integer(const Node& node, std::string_view what, int least) {
  const auto number = parse_integer(node.text);
  if (!number || *number < least || *number > std::numeric_limits<int>::max()) {
    throw wrong_value(node, what, fmt::format("a whole number from {} up", least));
  }
  return static_cast<int>(*number);
}

bool as_boolean(const Node& node, std::string_view what) {
  const auto value = parse_boolean(node.text);
  if (!value) throw wrong_value(node, what, "true or false");
  return *value;
}

Duration as_duration(const Node& node, std::string_view what) {
  const auto duration = parse_duration(node.text);
  if (!duration) throw wrong_value(node, what, kDurationForms);
  return *duration;
}

std::int64_t as_mebibytes(const Node& node, std::string_view what) {
  constexpr double kMost = 1e9;
  const std::string text = lowercase(node.text);
  double number = 0;
  const char* end =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr;
  const std::string_view unit = trim(end);
  const std::size_t power =
      unit.empty() ? std::string::npos : std::string_view{"mgt"}.find(unit.front());
  if (power != std::string::npos &&
      (unit.size() == 1 || unit.substr(1) == "b" || unit.substr(1) == "ib")) {
    number = std::ceil(std::ldexp(number, static_cast<int>(10 * power)));
    if (number >= 1 && number <= kMost) return static_cast<std::int64_t>(number);
  }
  throw wrong_value(node, what, "a size such as 512M or 8G");
}

const std::vector<Entry>& as_map(const Node& node, std::string_view what) {
  if (!node.is_map() && !node.is_null()) throw wrong_value(node, what, "a map");
  return node.entries;
}

std::vector<const Node*> as_scalars(const Node& node, std::string_view what) {
  if (node.is_map() || (node.is_scalar() && node.text.empty())) {
    throw wrong_value(node, what, "a list ([] for none)");
  }
  if (node.is_scalar()) return {&node};
  std::vector<const Node*> scalars;
  scalars.reserve(node.entries.size());
  for (const Entry& entry : node.entries) {
    if (!entry.value->is_scalar()) {
      throw wrong_value(*entry.value, fmt::format("each entry of {}", what), "text");
    }
    scalars.push_back(entry.value);
  }
  return scalars;
}

const Node& required(const Entry& entry, std::string_view key, std::string_view what) {
  as_map(*entry.value, what);
  const Node* value = entry.value->find(key);
  if (value == nullptr || value->is_null())
    throw Mistake{entry.key->where, "{} needs {}", what, key};
  return *value;
}

void expect_keys(const Node& map, std::string_view what, const Strings& known) {
  for (const auto& [key, value] : as_map(map, what)) {
    if (std::ranges::count(known, key->text) > 0) continue;
    std::string advice = suggestion(key->text, known);
    if (advice.empty()) advice = fmt::format("; the keys are {}", join(known, ", "));
    throw Mistake{key->where, "unknown key '{}' in {}{}", key->text, what, advice};
  }
}

}  // namespace holdfast::yaml
