#include "pipeline/stored_plan.h"

#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "base/names.h"

namespace holdfast {
namespace {

using nlohmann::json;

// The members that are stored as they are, and their keys.
constexpr auto kActionMembers =
    std::tuple{std::pair{"name", &Action::name},
               std::pair{"concurrency", &Action::concurrency},
               std::pair{"outputs", &Action::outputs},
               std::pair{"locks", &Action::locks},
               std::pair{"retries", &Action::retries},
               std::pair{"continue_on_error", &Action::continue_on_error},
               std::pair{"enabled", &Action::enabled},
               std::pair{"executor", &Action::executor},
               std::pair{"cpus", &Action::cpus},
               std::pair{"memory", &Action::memory},
               std::pair{"pack", &Action::pack},
               std::pair{"files", &Action::files},
               std::pair{"env", &Action::env},
               std::pair{"secrets", &Action::secrets},
               std::pair{"reuse", &Action::reuse}};
constexpr auto kStepMembers =
    std::tuple{std::pair{"after", &Step::after}, std::pair{"needed", &Step::needs},
               std::pair{"item_needs", &Step::item_needs}, std::pair{"met", &Step::met},
               std::pair{"forced", &Step::forced}};
constexpr auto kChoiceMembers =
    std::tuple{std::pair{"only", &Choice::only}, std::pair{"force", &Choice::force},
               std::pair{"from", &Choice::from}, std::pair{"items", &Choice::items},
               std::pair{"schedule", &Choice::schedule}};

template <typename Record, typename Members>
void put_members(const Record& record, const Members& members, json& object) {
  static const Record defaults;
  const auto put = [&](const char* key, auto member) {
    if (record.*member != defaults.*member) object[key] = record.*member;
  };
  std::apply([&](auto... entry) { (put(entry.first, entry.second), ...); }, members);
}

template <typename Record, typename Members>
void get_members(Record& record, const Members& members, const json& object) {
  const auto get = [&](const char* key, auto member) {
    if (const auto found = object.find(key); found != object.end()) found->get_to(record.*member);
  };
  std::apply([&](auto... entry) { (get(entry.first, entry.second), ...); }, members);
}

json to_json(const Action& action) {
  static const Action defaults;
  json object;
  put_members(action, kActionMembers, object);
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
  get_members(action, kActionMembers, object);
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

Plan take_plan(std::string_view& text) {
  const json head = json::parse(take_until(text, '\n'));
  Plan plan{.env = head.at("env")};
  get_members(plan.choice, kChoiceMembers, head);
  for (const auto& encoded : head.value("executors", Strings{})) {
    const ExecutorSpec spec = ExecutorSpec::decode(encoded);
    plan.executors.emplace(spec.name, spec);
  }
  for (StepId id = 0; id < head.at("steps").get<StepId>(); ++id) {
    const json object = json::parse(take_until(text, '\n'));
    Step& step = plan.steps.emplace_back();
    get_members(step, kStepMembers, object);
    step.origin = object.value("origin", id);
    if (object.contains("name")) step.action = std::make_shared<const Action>(to_action(object));
  }
  while (plan.hooks.size() < head.value("hooks", 0U)) plan.hooks.push_back(take_plan(text));
  return plan;
}

// By name, with those of its hooks.
std::map<std::string_view, const Action*> actions_in(const Plan& plan) {
  std::map<std::string_view, const Action*> actions;
  for (const Step& step : plan.steps) {
    if (step.action) actions[step.action->name] = step.action.get();
  }
  for (const Plan& hooks : plan.hooks) actions.merge(actions_in(hooks));
  return actions;
}

}  // namespace

// One line for the plan and one for each step, so that a large plan is never one large tree. The
// plans of its hooks follow.
std::string encode_plan(const Plan& plan) {
  json head{{"env", plan.env}, {"steps", plan.steps.size()}};
  put_members(plan.choice, kChoiceMembers, head);
  for (const auto& [name, spec] : plan.executors) head["executors"].push_back(spec.encode());
  if (!plan.hooks.empty()) head["hooks"] = plan.hooks.size();
  std::string text = head.dump();
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    json object = step.action ? to_json(*step.action) : json::object();
    put_members(step, kStepMembers, object);
    if (step.origin != id) object["origin"] = step.origin;
    text.append(1, '\n').append(object.dump());
  }
  for (const Plan& hooks : plan.hooks) text.append(1, '\n').append(encode_plan(hooks));
  return text;
}

Plan decode_plan(std::string_view text) {
  try {
    return take_plan(text);
  } catch (const json::exception& error) {
    throw broken_error("the ledger is damaged: a stored plan cannot be read ({})", error.what());
  }
}

std::string encode_params(const Params& params) { return json(params).dump(); }

Strings describe_changes(const Plan& before, const Plan& after) {
  auto old_actions = actions_in(before);
  Strings changes;
  if (before.env != after.env) changes.emplace_back("env changed");
  for (const auto& [name, spec] : after.executors) {
    const auto old = before.executors.find(name);
    if (old != before.executors.end() && old->second.encode() != spec.encode()) {
      changes.push_back(fmt::format("the executor {} changed", name));
    }
  }
  for (const auto& [name, action] : actions_in(after)) {
    const auto old = old_actions.extract(name);
    if (old.empty()) {
      changes.push_back(action->name + " is new");
    } else if (const Strings keys = changed_keys(*old.mapped(), *action); !keys.empty()) {
      changes.push_back(fmt::format("{} changed: {}", name, join(keys, ", ")));
    }
  }
  for (const auto& [name, action] : old_actions) changes.push_back(action->name + " is gone");
  if (changes.empty() && before.choice.from == after.choice.from &&
      encode_plan(before) != encode_plan(after)) {
    changes.emplace_back("the order changed");
  }
  return changes;
}

}  // namespace holdfast
