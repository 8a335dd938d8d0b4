#pragma once

#include <string_view>

#include "pipeline/plan.h"

namespace holdfast {

// Whether a shell takes `name` as a variable's name.
bool is_variable_name(std::string_view name);
// Whether a parameter of this name would let its value change how jobs are found, loaded or run.
bool is_reserved_name(std::string_view name);

Strings parameter_names(const Parameters& declared);

// What a run of these targets takes: the file's parameters, with its pipelines' own over them. An
// action that is run by itself may be given those of any pipeline, has the defaults of those that
// run it, and needs those that it names.
Parameters declared_for(const PipelineFile& file, const Strings& targets, const Plan& plan);

// Throws a Mistake if the pipeline's actions name a parameter that it lacks, or if its schedule
// could not start it.
void check_parameters(const PipelineFile& file, const Pipeline& pipeline, const Plan& plan);

// A value for each of `declared`, which are of the file at `path`. An undeclared or missing one is
// a usage error.
Params resolve_params(const Parameters& declared, const std::string& path, Params given);

}  // namespace holdfast
