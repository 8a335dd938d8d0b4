#include "pipeline/read_file.h"

#include <algorithm>
#include <unordered_set>

#include "base/files.h"
#include "pipeline/limits.h"
#include "pipeline/params.h"
#include "pipeline/plan.h"
#include "pipeline/read_action.h"
#include "pipeline/read_executor.h"
#include "pipeline/read_pipeline.h"
#include "pipeline/values.h"

namespace holdfast {
namespace {

using yaml::Node;

void check_name(const Node& name) {
  if (name.text.size() > kMaxNameBytes)
    throw Mistake{name.where, "this name is past the limit of 1,000 bytes"};
  if (name.text.empty() || name.text.starts_with('-') || has_control_character(name.text) ||
      name.text.find("${") != std::string::npos) {
    throw Mistake{name.where,
                  "'{}' cannot be a name: it is empty, starts with '-', or holds '${{' or a "
                  "control character",
                  name.text};
  }
}

void read_actions(const Node& root, PipelineFile& file) {
  const Node* actions = root.find("actions");
  if (actions == nullptr || yaml::as_map(*actions, "actions").empty()) {
    throw Mistake{root.where, "the file defines no actions"};
  }
  if (actions->entries.size() > kMaxActions) {
    throw Mistake{actions->entries[kMaxActions].key->where, "past the limit of 100,000 actions"};
  }
  const Node* defaults = root.find("defaults");
  if (defaults != nullptr) {
    if (root.expanded_bytes + (defaults->expanded_bytes * actions->entries.size()) >
        kMaxFileBytes) {
      throw Mistake{defaults->where,
                    "with defaults expanded in each action, the file is past the limit of {} MiB",
                    kMaxFileBytes >> 20U};
    }
    check_defaults(*defaults, file);
  }
  for (const yaml::Entry& entry : actions->entries) {
    check_name(*entry.key);
    auto action = std::make_shared<const Action>(read_action(entry, defaults, file));
    file.action_named.emplace(action->name, action);
    file.actions.push_back(std::move(action));
  }
}

Intake read_intake(const yaml::Entry& entry, const PipelineFile& file) {
  const Node& node = *entry.value;
  Intake intake{.name = entry.key->text, .where = entry.key->where};
  const std::string what = fmt::format("intake '{}'", intake.name);
  yaml::expect_keys(node, what, {"type", "queue_url", "target", "key", "region"});
  if (const Node& type = yaml::required(entry, "type", what); type.text != "sqs") {
    throw Mistake{type.where, "an intake's type must be sqs"};
  }
  const Node& url = yaml::required(entry, "queue_url", what);
  intake.queue_url = yaml::as_text(url, "queue_url");
  if (!url.text.starts_with("https://") && !url.text.starts_with("http://")) {
    throw Mistake{url.where,
                  "queue_url must be like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME"};
  }
  const Node& target = yaml::required(entry, "target", what);
  intake.target = yaml::as_text(target, "target");
  if (const Strings known = target_names(file); std::ranges::count(known, intake.target) == 0) {
    throw Mistake{target.where, "there is no pipeline or action '{}'{}", intake.target,
                  suggestion(intake.target, known)};
  }
  if (const Node* key = node.find("key")) intake.key = yaml::as_text(*key, "key");
  if (const Node* region = node.find("region")) intake.region = read_region(*region);
  return intake;
}

std::span<const yaml::Entry> section(const Node& root, std::string_view name) {
  const Node* node = root.find(name);
  if (node == nullptr) return {};
  return yaml::as_map(*node, name);
}

PipelineFile read_document(const Node& root, const std::string& path) {
  // Keys that start with "x-" are the user's own, as a place for anchors.
  Node ours = root;
  if (ours.is_map()) {
    std::erase_if(ours.entries, [](auto& entry) { return entry.key->text.starts_with("x-"); });
  }
  yaml::expect_keys(ours, "the file",
                    {"params", "env", "defaults", "actions", "pipelines", "executors", "intakes"});

  PipelineFile file{.path = path};
  const std::string directory = parent_of(real_path(path));
  if (const Node* params = root.find("params")) file.params = read_params(*params);
  file.all_params = file.params;
  for (const yaml::Entry& entry : section(root, "pipelines")) {
    check_name(*entry.key);
    const Pipeline& pipeline = file.pipelines.emplace_back(read_pipeline(entry));
    file.all_params.insert(pipeline.params.begin(), pipeline.params.end());
  }
  if (const Node* env = root.find("env")) file.env = read_file_env(*env, file);
  for (const yaml::Entry& entry : section(root, "executors")) {
    check_name(*entry.key);
    file.executors.emplace(entry.key->text, read_executor(entry, directory));
  }
  read_actions(root, file);
  for (const Pipeline& pipeline : file.pipelines) {
    if (file.action_named.contains(pipeline.name)) {
      throw Mistake{pipeline.where, "'{}' names both a pipeline and an action", pipeline.name};
    }
  }
  for (const yaml::Entry& entry : section(root, "intakes")) {
    check_name(*entry.key);
    file.intakes.push_back(read_intake(entry, file));
  }
  check_order(file);
  for (const Pipeline& pipeline : file.pipelines) {
    check_parameters(file, pipeline, make_plan(file, {pipeline.name}));
  }
  return file;
}

}  // namespace

PipelineFile parse_pipeline_file(std::string_view text, const std::string& path) {
  try {
    return read_document(yaml::Document{text}.root(), path);
  } catch (const Mistake& mistake) {
    throw mistake.in(path);
  }
}

PipelineFile read_pipeline_file(const std::string& path) {
  const auto text = read_users_file(path, kMaxFileBytes);
  if (const std::string other = path.substr(0, path.rfind(".yaml")) + ".yml";
      !text && file_info(other)) {
    throw usage_error("there is no {}; rename {}, or name it with -f", path, other);
  }
  if (!text) {
    throw usage_error("there is no {}. Name a file with -f, or write one with: holdfast init",
                      path);
  }
  return parse_pipeline_file(*text, path);
}

}  // namespace holdfast
