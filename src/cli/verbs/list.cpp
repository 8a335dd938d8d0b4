#include "cli/output.h"
#include "cli/project.h"
#include "cli/verbs/verbs.h"
#include "pipeline/cron.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

Strings names_in(const std::vector<Reference>& references) {
  Strings names;
  for (const Reference& reference : references) names.push_back(reference.name);
  return names;
}

Json as_json(const Parameters& declared) {
  Json params = Json::object();
  for (const auto& [name, parameter] : declared) {
    params[name] = parameter.default_value ? Json(*parameter.default_value) : Json{};
  }
  return params;
}

Json as_json(const Stages& stages) {
  Json all = Json::array();
  for (const auto& stage : stages) all.push_back(names_in(stage));
  return all;
}

Json as_json(const Pipeline& pipeline) {
  const auto& timing = pipeline.timing;
  return {{"name", pipeline.name},
          {"description", text_or_null(pipeline.description)},
          {"stages", as_json(pipeline.stages)},
          {"params", as_json(pipeline.params)},
          {"on_success", as_json(pipeline.on_success)},
          {"on_failure", as_json(pipeline.on_failure)},
          {"finally", as_json(pipeline.finally)},
          {"schedule", text_or_null(timing ? timing->line : "")},
          {"timezone", text_or_null(timing ? timing->zone : "")},
          {"next", text_or_null(timing ? format_utc(Cron{*timing}.next(wall_now()).instant) : "")}};
}

Json as_json(const PipelineFile& file) {
  Json pipelines = Json::array();
  for (const Pipeline& pipeline : file.pipelines) pipelines.push_back(as_json(pipeline));
  Json actions = Json::array();
  for (const ActionPtr& action : file.actions) {
    actions.push_back({{"name", action->name},
                       {"description", text_or_null(action->description)},
                       {"needs", names_in(action->needs)},
                       {"locks", action->locks},
                       {"enabled", action->enabled}});
  }
  return {{"pipelines", pipelines}, {"actions", actions}, {"params", as_json(file.params)}};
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

void print_schedules(const PipelineFile& file) {
  std::vector<Strings> rows{{"PIPELINE", "SCHEDULE", "TIME ZONE", "NEXT"}};
  for (const Pipeline& pipeline : file.pipelines) {
    if (!pipeline.timing) continue;
    const Timing& timing = *pipeline.timing;
    const Cron cron{timing};
    rows.push_back({pipeline.name, printable(timing.line),
                    timing.zone.empty() ? "local" : timing.zone,
                    cron.format(cron.next(wall_now()).instant)});
  }
  if (rows.size() == 1) return;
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
  const auto add = [&](const Parameters& declared, const std::string& scope) {
    for (const auto& [name, parameter] : declared) {
      const auto& value = parameter.default_value;
      rows.push_back({name + scope, value ? printable(shell_quote(*value)) : "(required)"});
    }
  };
  add(file.params, "");
  for (const Pipeline& pipeline : file.pipelines)
    add(pipeline.params, fmt::format(" (of {})", pipeline.name));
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
  print_schedules(file);
  print_actions(file);
  if (!file.all_params.empty()) print_params(file);
  return Exit::ok;
}

}  // namespace holdfast::verbs
