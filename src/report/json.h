#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "report/lock_report.h"
#include "report/run_report.h"

// The objects that `--json` prints.
namespace holdfast {

using Json = nlohmann::ordered_json;

// On one line. Bytes that are not UTF-8, as in a log, become U+FFFD.
std::string dump(const Json& value);

// Null for an empty string.
Json text_or_null(const std::string& text);

// Without its jobs.
Json run_json(const Run& run, const Wait& wait);
Json job_json(const Job& job);
Json lock_json(const LockLine& lock);

}  // namespace holdfast
