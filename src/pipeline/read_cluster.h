#pragma once

#include <string>

#include "pipeline/yaml.h"

namespace holdfast {

// A pool's `cluster` as RunJobFlow's JSON. Throws a Mistake, above all for a cluster that might not
// shut itself down.
std::string read_cluster(const yaml::Node& node);

}  // namespace holdfast
