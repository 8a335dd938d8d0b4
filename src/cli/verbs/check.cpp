#include "base/message.h"
#include "cli/access_check.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"
#include "intake/message_run.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

Json to_json(const std::vector<AccessReport>& reports) {
  Json all = Json::array();
  for (const auto& [subject, findings] : reports) {
    for (const aws::Access& access : findings) {
      all.push_back({{"subject", subject},
                     {"needs", access.what},
                     {"ok", access.tried ? Json(access.problem.empty()) : Json{}},
                     {"problem", text_or_null(access.problem)}});
    }
  }
  return all;
}

void print_reports(const std::vector<AccessReport>& reports) {
  for (const auto& [subject, findings] : reports) {
    print_line(subject + ":");
    for (const aws::Access& access : findings) {
      const char* mark = access.problem.empty() ? "ok" : "FAILED";
      print_line(fmt::format("  {:<9}  {}", access.tried ? mark : "not tried", access.what));
    }
  }
}

}  // namespace

Exit check(Project& project) {
  const PipelineFile& file = project.file();
  for (const Intake& intake : file.intakes) {
    const std::string warning =
        intake_warning(intake, {file, project.file_path(), {intake.target}});
    if (!warning.empty()) say("warning: " + warning);
  }
  const bool with_access = project.settings().flag("executors");
  const auto reports = with_access ? check_access(project) : std::vector<AccessReport>{};
  if (project.json()) {
    Json result{{"file", file.path},
                {"valid", true},
                {"actions", file.actions.size()},
                {"pipelines", file.pipelines.size()}};
    if (with_access) result["access"] = to_json(reports);
    print_line(dump(result));
  } else if (!project.quiet()) {
    print_line(fmt::format("{} is valid: {}, {}", file.path,
                           count_of(file.actions.size(), "action"),
                           count_of(file.pipelines.size(), "pipeline")));
    print_reports(reports);
  }
  flush_output();

  Exit exit = Exit::ok;
  for (const auto& [subject, findings] : reports) {
    for (const aws::Access& access : findings) {
      if (access.problem.empty()) continue;
      say(fmt::format("{} needs {}: {}", subject, access.what, access.problem));
      exit = Exit::broken;
    }
  }
  return exit;
}

}  // namespace holdfast::verbs
