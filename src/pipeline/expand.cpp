#include "pipeline/expand.h"

#include <unordered_set>

#include "pipeline/items.h"
#include "pipeline/limits.h"
#include "pipeline/substitute.h"

namespace holdfast {

// with_secrets.sh, which the build puts here.
extern const std::string_view kSecretsScript;

namespace {

Strings substitute_each(const Strings& texts, const Params& params, std::string_view item) {
  Strings results;
  results.reserve(texts.size());
  for (const auto& text : texts) results.push_back(substitute(text, params, item));
  return results;
}

}  // namespace

std::optional<Items> known_items(const Plan& plan, StepId step, const Params& params) {
  const auto& each = plan.origin_of(step).for_each;
  if (!each) return Items{};
  if (each->source == ItemSource::lines) return std::nullopt;
  return chosen_items(plan, Items::declared(*each, params));
}

Items chosen_items(const Plan& plan, Items all) {
  if (plan.choice.items.empty()) return all;
  return all.among(plan.choice.items);
}

Strings lock_names(const Plan& plan, const Params& params) {
  Strings names;
  if (!plan.choice.schedule.empty()) names.push_back("schedule:" + plan.choice.schedule);
  std::unordered_set<std::string> seen{names.begin(), names.end()};
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    if (!plan.steps[id].has_jobs()) continue;
    const Action& action = *plan.steps[id].action;
    for (const auto& lock : action.locks) {
      const Items items = mentions(lock, kItem) ? known_items(plan, id, params).value() : Items{};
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
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    if (!step.has_jobs()) continue;
    jobs += known_items(plan, id, params).value_or(Items{}).size();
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

Strings with_secrets(Strings command, const Action& action, const Params& params,
                     std::string_view item) {
  if (action.secrets.empty()) return command;
  Strings words{"bash", "-p", "-c", std::string{kSecretsScript}, "holdfast"};
  for (const auto& [name, source] : action.secrets) {
    words.push_back(fmt::format("{}={}", name, substitute(source, params, item)));
  }
  words.emplace_back("--");
  std::ranges::move(command, std::back_inserter(words));
  return words;
}

Strings job_variables(const Plan& plan, const Action& action, const Params& params,
                      const Params& values, std::string_view item) {
  Variables all{params.begin(), params.end()};
  for (const auto& [name, value] : plan.env) all[name] = substitute(value, params, item);
  for (const auto& [name, value] : values) all[name] = value;
  for (const auto& [name, value] : action.env) all[name] = substitute(value, params, item);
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
