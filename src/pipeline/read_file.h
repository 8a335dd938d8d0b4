#pragma once

#include <string>
#include <string_view>

#include "pipeline/definition.h"

namespace holdfast {

// Checks the whole file. A mistake is a usage error that starts with "path:line:column: ".
PipelineFile parse_pipeline_file(std::string_view text, const std::string& path);
PipelineFile read_pipeline_file(const std::string& path);

}  // namespace holdfast
