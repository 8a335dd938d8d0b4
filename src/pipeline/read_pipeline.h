#pragma once

#include "pipeline/definition.h"
#include "pipeline/yaml.h"

namespace holdfast {

// Everything here throws a Mistake.

// The file's `params`, or a pipeline's.
Parameters read_params(const yaml::Node& node);
// An entry of `pipelines`. The names in it are not looked up.
Pipeline read_pipeline(const yaml::Entry& entry);

}  // namespace holdfast
