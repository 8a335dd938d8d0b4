#pragma once

#include <string_view>

#include "pipeline/definition.h"

namespace holdfast {

// Whether a shell takes `name` as a variable's name.
bool is_variable_name(std::string_view name);
// Whether a parameter of this name would let its value change how jobs are found, loaded or run.
bool is_reserved_name(std::string_view name);

Strings parameter_names(const Parameters& declared);

// A value for every parameter of the file. An undeclared or missing one is a usage error.
Params resolve_params(const PipelineFile& file, Params given);

}  // namespace holdfast
