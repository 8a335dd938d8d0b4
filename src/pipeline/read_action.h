#pragma once

#include "pipeline/definition.h"
#include "pipeline/yaml.h"

// Reads the keys of an action. `file` must have all its params and executors. Everything here
// throws a Mistake.
namespace holdfast {

// Checks `defaults` by itself, so that a mistake there shows even if every action overrides it.
void check_defaults(const yaml::Node& defaults, const PipelineFile& file);

// `defaults` may be null.
Action read_action(const yaml::Entry& entry, const yaml::Node* defaults, const PipelineFile& file);

// The file's own `env`.
Variables read_file_env(const yaml::Node& node, const PipelineFile& file);

std::vector<Reference> read_references(const yaml::Node& node, std::string_view what);

}  // namespace holdfast
