#include "pipeline/expand.h"

#include <unordered_set>

#include "pipeline/items.h"
#include "pipeline/limits.h"
#include "pipeline/substitute.h"

namespace holdfast {
namespace {

Strings substitute_each(const Strings& texts, const Params& params, std::string_view item) {
  Strings results;
  results.reserve(texts.size());
  for (const auto& text : texts) results.push_back(substitute(text, params, item));
  return results;
}

}  // namespace

Strings lock_names(const Plan& plan, const Params& params) {
  Strings names;
  std::unordered_set<std::string> seen;
  for (const Step& step : plan.steps) {
    if (!step.has_jobs()) continue;
    const Action& action = *step.action;
    for (const auto& lock : action.locks) {
      const Items items = action.for_each && mentions(lock, kItem)
                              ? Items::declared(*action.for_each, params)
                              : Items{};
      for (std::size_t i = 0; i < items.size(); ++i) {
        std::string name = substitute(lock, params, items.at(i));
        if (name.empty() || has_control_character(name)) {
          throw Mistake{action.locks_where, "the lock '{}' is empty or holds a control character",
                        name};
        }
        if (seen.insert(name).second) names.push_back(std::move(name));
        if (std::max(names.size(), items.size()) > kMaxLocks) {
          throw Mistake{action.locks_where, "past the limit of a million locks a run"};
        }
      }
    }
  }
  return names;
}

std::size_t count_jobs(const Plan& plan, const Params& params) {
  std::size_t jobs = 0;
  for (const Step& step : plan.steps) {
    if (!step.has_jobs()) continue;
    jobs += Items::known_ahead(*step.action, params).value_or(Items{}).size();
    if (jobs > kMaxJobs)
      throw Mistake{step.action->where, "past the limit of 10 million jobs a run"};
  }
  return jobs;
}

Strings command_line(const Action& action, const Params& params, std::string_view item) {
  const auto& [kind, words] = action.command;
  if (kind == CommandKind::script) return {"bash", "-euo", "pipefail", "-c", words[0], action.name};
  Strings line = substitute_each(words, params, item);
  if (kind == CommandKind::sleep) return {"sleep", line[0]};
  if (kind == CommandKind::echo) return {"printf", "%s\\n", line[0]};
  if (kind == CommandKind::exception) {
    return {"sh", "-c", R"(printf '%s\n' "$0" >&2; exit 1)", line[0]};
  }
  return line;
}

Strings job_variables(const Plan& plan, const Action& action, const Params& params,
                      std::string_view item) {
  Variables all{params.begin(), params.end()};
  for (const Variables* env : {&plan.env, &action.env}) {
    for (const auto& [name, value] : *env) all[name] = substitute(value, params, item);
  }
  if (!item.empty()) all[std::string{kItem}] = item;
  Strings variables;
  for (const auto& [name, value] : all) {
    // A bare name unsets the variable, so that the leader's own cannot stand in for it.
    const bool fits = name.size() + 1 + value.size() <= kMaxWordBytes;
    const bool elsewhere = params.contains(name);
    variables.push_back(fits || !elsewhere ? fmt::format("{}={}", name, value) : name);
  }
  return variables;
}

std::string lines_path(const Action& action, const Params& params) {
  return substitute(action.for_each.value().values.at(0), params);
}

Strings output_paths(const Action& action, const Params& params, std::string_view item) {
  return substitute_each(action.outputs, params, item);
}

Strings file_paths(const Action& action, const Params& params, std::string_view item) {
  return substitute_each(action.files, params, item);
}

}  // namespace holdfast
