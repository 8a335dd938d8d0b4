#include "pipeline/read_action.h"

#include <algorithm>
#include <unordered_set>

#include "base/names.h"
#include "base/s3_url.h"
#include "pipeline/items.h"
#include "pipeline/limits.h"
#include "pipeline/params.h"
#include "pipeline/substitute.h"
#include "pipeline/values.h"

namespace holdfast {
namespace {

using yaml::Node;

// What `${name}` may refer to at some place in the file.
struct Scope {
  const Parameters& params;
  const Executors& executors;
  // Why `${item}` has no value here; empty if it has one.
  std::string_view no_item;
  // Gathers the parameters that are named, unless it is null.
  std::set<std::string>* mentioned = nullptr;

  [[nodiscard]] Scope with(std::string_view why_no_item) const {
    return {params, executors, why_no_item, mentioned};
  }
};

std::string read_template(const Node& node, std::string_view what, const Scope& scope) {
  substitute(yaml::as_text(node, what), [&](std::string_view name) {
    if (name == kItem) {
      if (!scope.no_item.empty()) {
        throw Mistake{node.where, "${{item}} has no value {}", scope.no_item};
      }
    } else if (!is_variable_name(name)) {
      throw Mistake{node.where,
                    "'${{' must be followed by a name and '}}'; '$${{' is a literal one"};
    } else if (!scope.params.contains(name)) {
      throw Mistake{node.where, "'{}' is not declared under params{}", name,
                    suggestion(name, parameter_names(scope.params))};
    } else if (scope.mentioned != nullptr) {
      scope.mentioned->emplace(name);
    }
    return std::string_view{};
  });
  return node.text;
}

Strings read_templates(const Node& node, std::string_view what, const Scope& scope) {
  Strings texts;
  for (const Node* entry : yaml::as_scalars(node, what)) {
    if (entry->text.empty()) throw Mistake{entry->where, "{} has an empty entry", what};
    texts.push_back(read_template(*entry, what, scope));
  }
  return texts;
}

// In a script `$date` is the parameter, so people write it elsewhere too, where it would stay as
// is.
void refuse_bare_variables(const Node& node, const Strings& texts, const Parameters& params) {
  for (std::string_view rest : texts) {
    for (take_until(rest, '$'); !rest.empty(); take_until(rest, '$')) {
      std::size_t size = 0;
      while (size < rest.size() && is_variable_name(std::string{'_', rest[size]})) ++size;
      if (rest.substr(0, size) == kItem || params.contains(rest.substr(0, size))) {
        throw Mistake{node.where, "${0} is not replaced here; write ${{{0}}}",
                      rest.substr(0, size)};
      }
    }
  }
}

Strings read_names(const Node& node, std::string_view what, const Scope& scope) {
  Strings texts = read_templates(node, what, scope);
  refuse_bare_variables(node, texts, scope.params);
  return texts;
}

void check_word_size(const Node& node, std::size_t more = 0) {
  if (node.text.size() + more > kMaxWordBytes) {
    throw Mistake{node.where, "this text is past Linux's limit of 128 KiB; move it to a file"};
  }
}

// The one entry of a map such as {sleep: 2s}.
const yaml::Entry& read_choice(const Node& node, std::string_view what, const Strings& choices) {
  yaml::expect_keys(node, what, choices);
  if (node.entries.size() != 1) {
    throw Mistake{node.where, "{} takes exactly one of {}", what, join(choices, ", ")};
  }
  return node.entries.front();
}

void read_run(const Node& node, const Scope& scope, Action& action) {
  action.command = {node.is_list() ? CommandKind::program : CommandKind::script, {}};
  if (node.is_map()) throw Mistake{node.where, "run must be a script or a list, not a map"};
  if (node.is_list() ? node.entries.empty() : trim(node.text).empty()) {
    throw Mistake{node.where, "run is empty"};
  }
  for (const Node* word : yaml::as_scalars(node, "run")) {
    check_word_size(*word);
    action.command.words.push_back(node.is_list() ? read_template(*word, "run", scope)
                                                  : word->text);
  }
}

void read_test(const Node& node, const Scope& scope, Action& action) {
  const auto& [key, value] = read_choice(node, "test", {"sleep", "exception", "echo"});
  const CommandKind kind = from_name<CommandKind>(key->text).value_or(CommandKind::echo);
  action.command = {kind,
                    {kind == CommandKind::sleep
                         ? fmt::format("{:f}", to_seconds(yaml::as_duration(*value, "sleep")))
                         : read_template(*value, key->text, scope)}};
}

void read_for_each(const Node& node, const Scope& outer, Action& action) {
  const Scope scope = outer.with("in for_each itself");
  ForEach each{.where = node.where};
  if (node.is_list()) {
    each.values = read_templates(node, "for_each", scope);
    std::unordered_set<std::string_view> seen;
    for (const auto& [key, item] : node.entries) {
      if (!seen.insert(item->text).second) {
        throw Mistake{item->where, "repeated item '{}'", item->text};
      }
    }
  } else if (node.is_map()) {
    const auto& [key, value] = read_choice(node, "for_each", {"range", "lines", "action"});
    each = {from_name<ItemSource>(key->text).value_or(each.source),
            read_templates(*value, key->text, scope), value->where};
    const bool range = each.source == ItemSource::range;
    if (each.values.size() != (range ? 2 : 1)) {
      throw Mistake{value->where, "{} takes {}", key->text, range ? "[FIRST, LAST]" : "one name"};
    }
    if (range && join(each.values, "").find('$') == std::string::npos) Items::declared(each, {});
  } else {
    throw Mistake{
        node.where,
        "for_each must be a list, {{range: [1, 9]}}, {{lines: FILE}} or {{action: NAME}}"};
  }
  action.for_each = std::move(each);
}

void read_outputs(const Node& node, const Scope& scope, Action& action) {
  action.outputs = read_names(node, "outputs", scope);
  for (const std::string& output : action.outputs) {
    const std::size_t scheme = output.find("://");
    if (scheme != std::string::npos && !in_s3(output) && is_word(output.substr(0, scheme), "")) {
      throw Mistake{node.where, "an output is a path or starts with s3://; '{}' cannot be verified",
                    output};
    }
  }
}

void read_locks(const Node& node, const Scope& scope, Action& action) {
  action.locks = read_names(node, "locks", scope);
  action.locks_where = node.where;
  if (std::ranges::any_of(action.locks, has_control_character)) {
    throw Mistake{node.where, "a lock's name cannot hold a control character"};
  }
}

void read_timeout(const Node& node, const Scope& /*scope*/, Action& action) {
  action.timeout.reset();
  if (node.text == "none") return;
  action.timeout = yaml::as_duration(node, "timeout");
  if (action.timeout == 0s) throw Mistake{node.where, "timeout must be above zero, or 'none'"};
}

void read_memory(const Node& node, const Scope& /*scope*/, Action& action) {
  action.memory.clear();
  for (const Node* entry : yaml::as_scalars(node, "memory")) {
    const std::int64_t mebibytes = yaml::as_mebibytes(*entry, "memory");
    if (!action.memory.empty() && mebibytes <= action.memory.back()) {
      throw Mistake{entry->where, "each entry of memory must be more than the one before"};
    }
    action.memory.push_back(mebibytes);
  }
}

void read_env(const Node& node, const Scope& scope, Variables& env) {
  for (const auto& [key, value] : yaml::as_map(node, "env")) {
    const std::string& name = key->text;
    if (!is_variable_name(name)) throw Mistake{key->where, "'{}' cannot name a variable", name};
    const bool taken = name == kItem || scope.params.contains(name);
    if (taken && value->text != fmt::format("${{{}}}", name)) {
      throw Mistake{key->where, "env '{}' would hide the parameter of that name", name};
    }
    if (name == "PATH" && value->text.find("$PATH") != std::string::npos) {
      throw Mistake{value->where,
                    "$PATH is not replaced here; write the whole list, or extend it in the script"};
    }
    check_word_size(*value, name.size() + 1);
    env[name] = read_template(*value, name, scope);
  }
}

void read_secrets(const Node& node, const Scope& scope, Action& action) {
  for (const auto& [key, value] : yaml::as_map(node, "secrets")) {
    const std::string& name = key->text;
    if (!is_variable_name(name) || is_reserved_name(name) || scope.params.contains(name)) {
      throw Mistake{key->where,
                    "'{}' cannot name a secret: it is reserved, a parameter, or no variable's name",
                    name};
    }
    // No message repeats the value, in case it is the secret itself.
    if (!value->is_map()) {
      throw Mistake{value->where, "a secret is {{file: PATH}} or {{env: NAME}}, never its value"};
    }
    const auto& [kind, source] = read_choice(*value, "a secret", {"file", "env"});
    const std::string text = read_template(*source, kind->text, scope);
    if (text.empty() || (kind->text == "env" && !is_variable_name(text))) {
      throw Mistake{source->where, "{} must be the name of the {} that holds the secret",
                    kind->text, kind->text == "env" ? "variable" : "file"};
    }
    refuse_bare_variables(*source, {text}, scope.params);
    if (action.env.contains(name))
      throw Mistake{key->where, "'{}' is under both env and secrets", name};
    if (kind->text == "file" && std::ranges::count(action.files, text) > 0) {
      throw Mistake{source->where, "files would put this secret in the job store"};
    }
    action.secrets[name] = fmt::format("{}:{}", kind->text, text);
  }
}

void read_executor(const Node& node, const Scope& scope, Action& action) {
  action.executor = yaml::as_text(node, "executor");
  if (action.executor == kLocalExecutor || scope.executors.contains(action.executor)) return;
  Strings known{std::string{kLocalExecutor}};
  for (const auto& [name, spec] : scope.executors) known.push_back(name);
  const std::string hint = suggestion(node.text, known);
  throw Mistake{node.where, "unknown executor '{}'{}", node.text,
                hint.empty() ? "; define it under executors" : hint};
}

struct Key {
  std::string_view name;
  void (*read)(const Node&, const Scope&, Action&);
};

// In the order of reading: for_each comes first, since it decides what `${item}` means, and
// secrets are checked against env and files.
constexpr auto kKeys = std::to_array<Key>({
    {"for_each", read_for_each},
    {"run", read_run},
    {"test", read_test},
    {"outputs", read_outputs},
    {"locks", read_locks},
    {"timeout", read_timeout},
    {"executor", read_executor},
    {"memory", read_memory},
    {"needs", [](auto& node, auto&, auto& to) { to.needs = read_references(node, "needs"); }},
    {"env", [](auto& node, auto& scope, auto& to) { read_env(node, scope, to.env); }},
    {"concurrency",
     [](auto& node, auto&, auto& to) { to.concurrency = as_integer(node, "concurrency", 1); }},
    {"cpus", [](auto& node, auto&, auto& to) { to.cpus = as_integer(node, "cpus", 1); }},
    {"pack", [](auto& node, auto&, auto& to) { to.pack = as_integer(node, "pack", 1); }},
    {"files",
     [](auto& node, auto& scope, auto& to) { to.files = read_names(node, "files", scope); }},
    {"secrets", read_secrets},
    {"reuse", [](auto& node, auto&, auto& to) { to.reuse = as_boolean(node, "reuse"); }},
    {"retries", [](auto& node, auto&, auto& to) { to.retries = as_integer(node, "retries", 0); }},
    {"retry_delay",
     [](auto& node, auto&, auto& to) { to.retry_delay = as_duration(node, "retry_delay"); }},
    {"continue_on_error",
     [](auto& node, auto&, auto& to) {
       to.continue_on_error = as_boolean(node, "continue_on_error");
     }},
    {"enabled", [](auto& node, auto&, auto& to) { to.enabled = as_boolean(node, "enabled"); }},
    {"description",
     [](auto& node, auto&, auto& to) { to.description = as_text(node, "description"); }},
});

void check_keys(const Node& node, std::string_view what) {
  static const Strings known = [] {
    Strings all;
    for (const Key& key : kKeys) all.emplace_back(key.name);
    return all;
  }();
  yaml::expect_keys(node, what, known);
  if (const Node* test = node.find("test"); test != nullptr && node.find("run") != nullptr) {
    throw Mistake{test->where, "{} has both run and test; keep one", what};
  }
}

bool inherits(const Node& own, std::string_view key) {
  if (key == "env" || key == "secrets") return true;
  if (key == "run" || key == "test") return !own.find("run") && !own.find("test");
  return own.find(key) == nullptr;
}

}  // namespace

void check_defaults(const Node& defaults, const PipelineFile& file) {
  check_keys(defaults, "defaults");
  Action scratch;
  for (const Key& key : kKeys) {
    if (const Node* value = defaults.find(key.name))
      key.read(*value, {file.all_params, file.executors, ""}, scratch);
  }
}

Action read_action(const yaml::Entry& entry, const Node* defaults, const PipelineFile& file) {
  const Node& own = *entry.value;
  Action action{.name = entry.key->text, .where = entry.key->where, .locks = {entry.key->text}};
  const std::string what = fmt::format("action '{}'", action.name);
  check_keys(own, what);
  for (const Key& key : kKeys) {
    const Scope scope{file.all_params, file.executors,
                      action.for_each ? "" : "in an action without for_each", &action.mentioned};
    if (defaults != nullptr && inherits(own, key.name)) {
      if (const Node* value = defaults->find(key.name)) key.read(*value, scope, action);
    }
    if (const Node* value = own.find(key.name)) key.read(*value, scope, action);
  }
  if (action.command.words.empty()) throw Mistake{action.where, "{} needs run or test", what};
  if (inherits(own, "needs")) {
    std::erase_if(action.needs, [&](const Reference& need) { return need.name == action.name; });
  }
  return action;
}

Variables read_file_env(const Node& node, const PipelineFile& file) {
  Variables env;
  std::set<std::string> mentioned;
  read_env(
      node,
      {file.all_params, file.executors, "in the file's env; move it to an action's", &mentioned},
      env);
  for (const auto& name : mentioned) {
    if (!file.params.contains(name)) {
      throw Mistake{node.where, "the file's env cannot use '{}', which is a pipeline's own", name};
    }
  }
  return env;
}

std::vector<Reference> read_references(const Node& node, std::string_view what) {
  std::vector<Reference> references;
  for (const Node* name : yaml::as_scalars(node, what)) {
    references.push_back({name->text, name->where});
  }
  return references;
}

}  // namespace holdfast
