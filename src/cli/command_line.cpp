#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

namespace holdfast {
namespace {

using Declared = std::vector<std::pair<const OptionSpec*, CLI::Option*>>;

CLI::Option* declare(CLI::App& app, const OptionSpec& spec) {
  const std::string names =
      fmt::format("{}{}--{}", spec.aliases, spec.aliases.empty() ? "" : ",", spec.name);
  const std::string help{spec.help};
  CLI::Option* option = spec.value_name.empty()
                            ? app.add_flag(names, help)
                            : app.add_option(names, help)->type_name(std::string{spec.value_name});
  if (spec.scope == OptionSpec::Scope::setting) option->group("Settings");
  return option->take_all();
}

bool takes(const VerbSpec& verb, const OptionSpec& option) {
  for (std::string_view rest = verb.options; !rest.empty();) {
    if (take_until(rest, ' ') == option.name) return true;
  }
  return option.scope != OptionSpec::Scope::verb;
}

// CLI11 takes only a plain word.
std::string operand_name(const VerbSpec& verb) {
  std::string name{verb.most_operands == 2 ? "RUN_AND_ACTION" : verb.operands};
  std::erase_if(name, [](char c) { return c == '[' || c == ']'; });
  return name;
}

Error unexpected(const std::string& word, const VerbSpec* verb) {
  Strings known;
  if (word.starts_with('-')) {
    for (const OptionSpec& option : all_options()) {
      if (verb == nullptr || takes(*verb, option))
        known.push_back(fmt::format("--{}", option.name));
    }
  } else if (verb == nullptr) {
    for (const VerbSpec& spec : all_verbs()) {
      if (!spec.help.empty()) known.emplace_back(spec.name);
    }
  }
  std::string_view name = word;
  const std::string hint = suggestion(take_until(name, '='), known);
  return usage_error("{} '{}'{}", verb == nullptr ? "unknown command" : "unexpected argument",
                     printable(word), hint.empty() ? "; see --help" : hint);
}

}  // namespace

std::optional<CommandLine> parse_command_line(int argc, const char* const* argv) {
  CLI::App app{"Runs batch and ETL pipelines: never twice at once, never lost, never unverified.",
               "holdfast"};
  app.set_version_flag("--version", "holdfast " HOLDFAST_VERSION);
  app.require_subcommand(0, 1)->allow_extras()->get_formatter()->column_width(34);

  // Options that every verb takes may also stand before it.
  Declared declared;
  for (const OptionSpec& spec : all_options()) {
    if (spec.scope != OptionSpec::Scope::verb) declared.emplace_back(&spec, declare(app, spec));
  }
  CommandLine line;
  for (const VerbSpec& verb : all_verbs()) {
    CLI::App* command = app.add_subcommand(std::string{verb.name}, std::string{verb.help});
    command->group(verb.help.empty() ? "" : "Commands")
        ->preparse_callback([&, command](std::size_t /*remaining*/) {
          line.verb = &verb;
          for (const OptionSpec& spec : all_options()) {
            if (takes(verb, spec)) declared.emplace_back(&spec, declare(*command, spec));
          }
          if (verb.most_operands == 0) return;
          command->add_option(operand_name(verb))
              ->expected(0, -1)
              ->allow_extra_args()
              ->type_name("")
              ->each([&](const std::string& operand) { line.operands.push_back(operand); });
        });
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw usage_error("{}; see --help", printable(error.what()));
  }
  for (const auto& word : app.remaining(true)) {
    if (word != "--") throw unexpected(word, line.verb);
  }
  if (line.verb == nullptr) throw usage_error("name a command\n\n{}", app.help());
  if (std::cmp_less(line.operands.size(), line.verb->least_operands) ||
      (line.verb->most_operands >= 0 &&
       std::cmp_greater(line.operands.size(), line.verb->most_operands))) {
    throw usage_error("usage: holdfast {} {}", line.verb->name, line.verb->operands);
  }
  for (const auto& [spec, option] : declared) {
    for (const auto& value : option->results()) line.options[spec->name].push_back(value);
  }
  return line;
}

}  // namespace holdfast
