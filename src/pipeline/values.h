#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pipeline/definition.h"
#include "pipeline/yaml.h"

// Typed values out of YAML nodes. `what` names the value in the Mistake that a wrong one throws.
namespace holdfast::yaml {

const std::string& as_text(const Node& node, std::string_view what);
int as_integer(const Node& node, std::string_view what, int least);
bool as_boolean(const Node& node, std::string_view what);
Duration as_duration(const Node& node, std::string_view what);
// "512M", "1.5G" or "2TB", in units of 1,024, rounded up.
std::int64_t as_mebibytes(const Node& node, std::string_view what);
// A map's entries. An empty value is an empty map.
const std::vector<Entry>& as_map(const Node& node, std::string_view what);
// The scalars of a list. One scalar stands for a list of one.
std::vector<const Node*> as_scalars(const Node& node, std::string_view what);

// The value of a key that the entry's map must have.
const Node& required(const Entry& entry, std::string_view key, std::string_view what);
// Throws unless every key of the map is one of `known`.
void expect_keys(const Node& map, std::string_view what, const Strings& known);

}  // namespace holdfast::yaml
