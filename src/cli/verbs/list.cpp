#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

Strings names_in(const std::vector<Reference>& references) {
  Strings names;
  for (const Reference& reference : references) names.push_back(reference.name);
  return names;
}

Json as_json(const PipelineFile& file) {
  Json params = Json::object();
  for (const auto& [name, parameter] : file.params) {
    params[name] = parameter.default_value ? Json(*parameter.default_value) : Json{};
  }
  Json pipelines = Json::array();
  for (const Pipeline& pipeline : file.pipelines) {
    std::vector<Strings> stages;
    for (const auto& stage : pipeline.stages) stages.push_back(names_in(stage));
    pipelines.push_back({{"name", pipeline.name},
                         {"description", text_or_null(pipeline.description)},
                         {"stages", stages}});
  }
  Json actions = Json::array();
  for (const ActionPtr& action : file.actions) {
    actions.push_back({{"name", action->name},
                       {"description", text_or_null(action->description)},
                       {"needs", names_in(action->needs)},
                       {"locks", action->locks},
                       {"enabled", action->enabled}});
  }
  return {{"pipelines", pipelines}, {"actions", actions}, {"params", params}};
}

std::string summary_of(std::string_view description) { return printable(take_line(description)); }

void print_pipelines(const PipelineFile& file) {
  std::vector<Strings> rows{{"PIPELINE", "RUNS", "DESCRIPTION"}};
  for (const Pipeline& pipeline : file.pipelines) {
    Strings stages;
    for (const auto& stage : pipeline.stages) {
      stages.push_back(stage.size() == 1 ? stage[0].name
                                         : fmt::format("[{}]", join_some(names_in(stage))));
    }
    rows.push_back({pipeline.name, join_some(stages), summary_of(pipeline.description)});
  }
  print_table(rows);
  print_line("");
}

void print_actions(const PipelineFile& file) {
  std::vector<Strings> rows{{"ACTION", "NEEDS", "DESCRIPTION"}};
  for (const ActionPtr& action : file.actions) {
    rows.push_back({action->name, join_some(names_in(action->needs)),
                    (action->enabled ? "" : "(not enabled) ") + summary_of(action->description)});
  }
  print_table(rows);
}

void print_params(const PipelineFile& file) {
  std::vector<Strings> rows{{"PARAMETER", "DEFAULT"}};
  for (const auto& [name, parameter] : file.params) {
    const auto& value = parameter.default_value;
    rows.push_back({name, value ? printable(shell_quote(*value)) : "(required)"});
  }
  print_line("");
  print_table(rows);
}

}  // namespace

Exit list(Project& project) {
  const PipelineFile& file = project.file();
  if (project.json()) {
    print_line(dump(as_json(file)));
    return Exit::ok;
  }
  if (!file.pipelines.empty()) print_pipelines(file);
  print_actions(file);
  if (!file.params.empty()) print_params(file);
  return Exit::ok;
}

}  // namespace holdfast::verbs
