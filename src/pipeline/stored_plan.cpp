#include "pipeline/stored_plan.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/names.h"

namespace holdfast {
namespace {

using nlohmann::json;

// Calls `visit(key, member)` for each member of an action that is stored as it is.
template <typename AnAction, typename Visit>
void visit_members(AnAction& action, Visit visit) {
  visit("name", &Action::name, action);
  visit("concurrency", &Action::concurrency, action);
  visit("outputs", &Action::outputs, action);
  visit("locks", &Action::locks, action);
  visit("retries", &Action::retries, action);
  visit("continue_on_error", &Action::continue_on_error, action);
  visit("enabled", &Action::enabled, action);
  visit("executor", &Action::executor, action);
  visit("cpus", &Action::cpus, action);
  visit("memory", &Action::memory, action);
  visit("pack", &Action::pack, action);
  visit("files", &Action::files, action);
  visit("env", &Action::env, action);
}

json to_json(const Action& action) {
  static const Action defaults;
  json object;
  visit_members(action, [&](const char* key, auto member, const Action& from) {
    if (from.*member != defaults.*member) object[key] = from.*member;
  });
  object["run"] = json::array({name_of(action.command.kind), action.command.words});
  if (const auto& each = action.for_each) {
    object["for_each"] = json::array({name_of(each->source), each->values});
  }
  for (const Reference& need : action.needs) object["needs"].push_back(need.name);
  if (action.retry_delay != defaults.retry_delay) {
    object["retry_delay"] = action.retry_delay.count();
  }
  if (action.timeout) object["timeout"] = action.timeout->count();
  return object;
}

template <typename Enum>
Enum kind_of(const json& pair) {
  const auto kind = from_name<Enum>(pair.at(0).get<std::string>());
  if (!kind) throw broken_error("the ledger is damaged: a stored plan has {}", pair.at(0).dump());
  return *kind;
}

Action to_action(const json& object) {
  Action action;
  visit_members(action, [&](const char* key, auto member, Action& to) {
    if (const auto found = object.find(key); found != object.end()) found->get_to(to.*member);
  });
  action.command = {kind_of<CommandKind>(object.at("run")), object.at("run").at(1)};
  if (const auto each = object.find("for_each"); each != object.end()) {
    action.for_each = ForEach{kind_of<ItemSource>(*each), each->at(1)};
  }
  for (auto& name : object.value("needs", Strings{})) action.needs.push_back({std::move(name)});
  action.retry_delay = Duration{object.value("retry_delay", action.retry_delay.count())};
  if (object.contains("timeout")) action.timeout = Duration{object["timeout"].get<std::int64_t>()};
  return action;
}

Strings changed_keys(const Action& before, const Action& after) {
  const json old_keys = to_json(before);
  const json new_keys = to_json(after);
  std::set<std::string> keys;
  for (const json* side : {&old_keys, &new_keys}) {
    for (const auto& [key, value] : side->items()) {
      if (old_keys.value(key, json{}) != new_keys.value(key, json{})) keys.insert(key);
    }
  }
  return {keys.begin(), keys.end()};
}

}  // namespace

// One line for the plan and one for each step, so that a large plan is never one large tree.
std::string encode_plan(const Plan& plan) {
  json head{{"env", plan.env}, {"steps", plan.steps.size()}};
  for (const auto& [name, spec] : plan.executors) head["executors"].push_back(spec.encode());
  std::string text = head.dump();
  for (const Step& step : plan.steps) {
    json object = step.action ? to_json(*step.action) : json::object();
    if (!step.after.empty()) object["after"] = step.after;
    text.append(1, '\n').append(object.dump());
  }
  return text;
}

Plan decode_plan(std::string_view text) {
  try {
    const json head = json::parse(take_until(text, '\n'));
    Plan plan{.env = head.at("env")};
    for (const auto& encoded : head.value("executors", Strings{})) {
      const ExecutorSpec spec = ExecutorSpec::decode(encoded);
      plan.executors.emplace(spec.name, spec);
    }
    while (plan.steps.size() < head.at("steps").get<std::size_t>()) {
      const json object = json::parse(take_until(text, '\n'));
      Step& step = plan.steps.emplace_back();
      step.after = object.value("after", step.after);
      if (object.contains("name")) step.action = std::make_shared<const Action>(to_action(object));
    }
    return plan;
  } catch (const json::exception& error) {
    throw broken_error("the ledger is damaged: a stored plan cannot be read ({})", error.what());
  }
}

std::string encode_params(const Params& params) { return json(params).dump(); }

Strings describe_changes(const Plan& before, const Plan& after) {
  std::map<std::string_view, const Action*> old_actions;
  for (const Step& step : before.steps) {
    if (step.action) old_actions[step.action->name] = step.action.get();
  }
  Strings changes;
  if (before.env != after.env) changes.emplace_back("env changed");
  for (const auto& [name, spec] : after.executors) {
    const auto old = before.executors.find(name);
    if (old != before.executors.end() && old->second.encode() != spec.encode()) {
      changes.push_back(fmt::format("the executor {} changed", name));
    }
  }
  for (const Step& step : after.steps) {
    if (!step.action) continue;
    const std::string& name = step.action->name;
    const auto old = old_actions.extract(name);
    if (old.empty()) {
      changes.push_back(name + " is new");
    } else if (const Strings keys = changed_keys(*old.mapped(), *step.action); !keys.empty()) {
      changes.push_back(fmt::format("{} changed: {}", name, join(keys, ", ")));
    }
  }
  for (const auto& [name, action] : old_actions) changes.push_back(action->name + " is gone");
  if (changes.empty() && encode_plan(before) != encode_plan(after)) {
    changes.emplace_back("the order changed");
  }
  return changes;
}

}  // namespace holdfast
