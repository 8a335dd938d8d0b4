#pragma once

#include "pipeline/executor_spec.h"
#include "pipeline/yaml.h"

// Everything here throws a Mistake.
namespace holdfast {

// An entry of `executors`, in a file that lies in `directory`.
ExecutorSpec read_executor(const yaml::Entry& entry, const std::string& directory);

std::string read_region(const yaml::Node& node);

}  // namespace holdfast
