#include "pipeline/params.h"

#include <algorithm>
#include <functional>

#include "pipeline/period.h"

namespace holdfast {

namespace {

void each_mention(const Plan& plan,
                  const std::function<void(const Action&, const std::string&)>& visit) {
  for (const Step& step : plan.steps) {
    if (!step.has_jobs()) continue;
    for (const auto& name : step.action->mentioned) visit(*step.action, name);
    // Its items may be those of an action that does not run.
    const Action& origin = *plan.steps[step.origin].action;
    if (plan.steps[step.origin].has_jobs()) continue;
    for (const auto& name : origin.mentioned) visit(origin, name);
  }
  for (const Plan& hooks : plan.hooks) each_mention(hooks, visit);
}

// A parameter to which they give different defaults has none.
Parameters agreed_by(const std::vector<const Pipeline*>& pipelines) {
  Parameters declared;
  for (const Pipeline* pipeline : pipelines) {
    for (const auto& [name, parameter] : pipeline->params) {
      auto& agreed = declared.try_emplace(name, parameter).first->second.default_value;
      if (agreed != parameter.default_value) agreed.reset();
    }
  }
  return declared;
}

// Those with parameters of their own that run any of these actions.
std::vector<const Pipeline*> pipelines_that_run(const PipelineFile& file, const Strings& actions) {
  std::vector<const Pipeline*> found;
  for (const Pipeline& pipeline : file.pipelines) {
    if (pipeline.params.empty()) continue;
    const Strings own = actions_of(make_plan(file, {pipeline.name}));
    if (std::ranges::find_first_of(own, actions) != own.end()) found.push_back(&pipeline);
  }
  return found;
}

}  // namespace

bool is_variable_name(std::string_view name) {
  return is_word(name, "_") && std::isdigit(static_cast<unsigned char>(name.front())) == 0;
}

bool is_reserved_name(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"item",       "_",          "PATH",      "ENV",          "IFS",
       "HOME",       "SHELL",      "SHELLOPTS", "CDPATH",       "GLOBIGNORE",
       "PS4",        "PWD",        "OLDPWD",    "TMPDIR",       "UID",
       "EUID",       "PPID",       "RANDOM",    "SECONDS",      "LINENO",
       "GROUPS",     "SHLVL",      "OPTIND",    "GCONV_PATH",   "POSIXLY_CORRECT",
       "PYTHONPATH", "PYTHONHOME", "PERL5LIB",  "PERL5OPT",     "RUBYLIB",
       "RUBYOPT",    "CLASSPATH",  "NODE_PATH", "NODE_OPTIONS", "JAVA_TOOL_OPTIONS"});
  static constexpr auto kPrefixes = std::to_array<std::string_view>({"BASH", "LD_", "HOLDFAST_"});
  return std::ranges::count(kNames, name) > 0 ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

Strings parameter_names(const Parameters& declared) {
  Strings names;
  for (const auto& [name, parameter] : declared) names.push_back(name);
  return names;
}

Parameters declared_for(const PipelineFile& file, const Strings& targets, const Plan& plan) {
  const auto pipelines = pipelines_among(file, targets);
  Parameters declared = agreed_by(pipelines);
  declared.insert(file.params.begin(), file.params.end());
  if (!targets.empty() && pipelines.size() == targets.size()) return declared;
  // So that it finds the results that it had there.
  for (auto& [name, parameter] : agreed_by(pipelines_that_run(file, targets))) {
    if (parameter.default_value) declared.emplace(name, std::move(parameter));
  }
  for (const auto& [name, parameter] : file.all_params) {
    declared.try_emplace(name, Parameter{.where = parameter.where, .optional = true});
  }
  each_mention(plan,
               [&](const Action&, const std::string& name) { declared.at(name).optional = false; });
  return declared;
}

void check_parameters(const PipelineFile& file, const Pipeline& pipeline, const Plan& plan) {
  const Parameters declared = declared_for(file, {pipeline.name}, plan);
  each_mention(plan, [&](const Action& action, const std::string& name) {
    if (declared.contains(name)) return;
    throw Mistake{pipeline.where, "'{}' does not declare the parameter '{}', which '{}' uses",
                  pipeline.name, name, action.name};
  });
  for (const auto& [name, parameter] : declared) {
    if (!pipeline.timing || parameter.default_value || name == kDate || name == kEndDate) continue;
    throw Mistake{parameter.where,
                  "'{}' needs a default, since the schedule of '{}' fills only date and end_date",
                  name, pipeline.name};
  }
}

Params resolve_params(const Parameters& declared, const std::string& path, Params given) {
  for (const auto& [name, value] : given) {
    if (!declared.contains(name)) {
      throw usage_error("{} declares no parameter '{}' for these targets{}", path, printable(name),
                        suggestion(name, parameter_names(declared)));
    }
    if (!is_text(value)) {
      throw usage_error("the value of parameter '{}' is not UTF-8 text, or holds a NUL", name);
    }
  }
  for (const auto& [name, parameter] : declared) {
    if (given.contains(name) || parameter.optional) continue;
    if (!parameter.default_value) {
      throw Mistake{parameter.where, "parameter '{0}' has no value; give it with -p {0}=VALUE",
                    name}
          .in(path);
    }
    given.emplace(name, *parameter.default_value);
  }
  return given;
}

}  // namespace holdfast
