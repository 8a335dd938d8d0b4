#include "pipeline/read_pipeline.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "base/names.h"
#include "pipeline/cron.h"
#include "pipeline/params.h"
#include "pipeline/read_action.h"
#include "pipeline/values.h"

namespace holdfast {
namespace {

using yaml::Node;

Stages read_stages(const Node& node) {
  Stages stages;
  for (const auto& [key, stage] :
       node.is_list() ? node.entries : std::vector<yaml::Entry>{{.value = &node}}) {
    stages.push_back(read_references(*stage, "a pipeline's stage"));
    if (stages.back().empty()) throw Mistake{stage->where, "this stage names no action"};
  }
  if (stages.empty()) throw Mistake{node.where, "this pipeline names no action"};

  std::unordered_set<std::string_view> seen;
  for (const auto& stage : stages) {
    for (const Reference& entry : stage) {
      if (!seen.insert(entry.name).second) {
        throw Mistake{entry.where, "'{}' is in this pipeline twice; a run has each action once",
                      entry.name};
      }
    }
  }
  return stages;
}

Stages read_hooks(const Node& pipeline, std::string_view key) {
  const Node* node = pipeline.find(key);
  return node == nullptr || (node->is_list() && node->entries.empty()) ? Stages{}
                                                                       : read_stages(*node);
}

template <typename Enum>
void read_policy(const Node& pipeline, std::string_view key, Enum& policy) {
  const Node* node = pipeline.find(key);
  if (node == nullptr) return;
  const auto known = from_name<Enum>(node->text);
  if (!known)
    throw Mistake{node->where, "{} must be one of {}", key, fmt::join(names(policy), ", ")};
  policy = *known;
}

template <typename Check>
void blame(const Node& node, Check check) {
  try {
    check();
  } catch (const Error& error) {
    throw Mistake{node.where, "{}", error.what()};
  }
}

std::optional<Timing> read_timing(const Node& pipeline) {
  const Node* line = pipeline.find("schedule");
  if (line == nullptr) {
    for (const char* key : {"timezone", "catch_up", "overlap"}) {
      if (const Node* node = pipeline.find(key))
        throw Mistake{node->where, "{} needs a schedule", key};
    }
    return std::nullopt;
  }
  Timing timing{.line = yaml::as_text(*line, "schedule")};
  if (const Node* zone = pipeline.find("timezone")) {
    timing.zone = yaml::as_text(*zone, "timezone");
    blame(*zone, [&] { find_time_zone(timing.zone); });
  }
  blame(*line, [&] { std::ignore = Cron{timing}; });
  read_policy(pipeline, "catch_up", timing.catch_up);
  read_policy(pipeline, "overlap", timing.overlap);
  return timing;
}

}  // namespace

Parameters read_params(const Node& node) {
  Parameters params;
  for (const auto& [key, value] : yaml::as_map(node, "params")) {
    const std::string& name = key->text;
    if (!is_variable_name(name)) {
      throw Mistake{key->where, "parameter '{}' must be named with ASCII letters, digits and '_'",
                    name};
    }
    if (is_reserved_name(name)) {
      throw Mistake{key->where, "a parameter cannot be named '{}': that variable is reserved",
                    name};
    }
    Parameter& parameter = params[name] = {.where = key->where};
    if (!value->is_null()) parameter.default_value = yaml::as_text(*value, name);
  }
  return params;
}

Pipeline read_pipeline(const yaml::Entry& entry) {
  const Node& node = *entry.value;
  Pipeline pipeline{.name = entry.key->text, .where = entry.key->where};
  if (!node.is_map()) {
    pipeline.stages = read_stages(node);
    return pipeline;
  }
  const std::string what = fmt::format("pipeline '{}'", pipeline.name);
  yaml::expect_keys(node, what,
                    {"actions", "description", "params", "on_success", "on_failure", "finally",
                     "schedule", "timezone", "catch_up", "overlap"});
  pipeline.stages = read_stages(yaml::required(entry, "actions", what));
  if (const Node* text = node.find("description")) {
    pipeline.description = yaml::as_text(*text, "description");
  }
  if (const Node* params = node.find("params")) pipeline.params = read_params(*params);
  pipeline.on_success = read_hooks(node, "on_success");
  pipeline.on_failure = read_hooks(node, "on_failure");
  pipeline.finally = read_hooks(node, "finally");
  pipeline.timing = read_timing(node);
  return pipeline;
}

}  // namespace holdfast
