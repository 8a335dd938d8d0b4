#include "cli/selection.h"

#include <algorithm>

namespace holdfast {
namespace {

RunId id_of(SqlLedger& ledger, const std::string& name) {
  constexpr std::string_view kKeyPrefix = "key:";
  if (name == "last") {
    const auto newest = ledger.runs().select({.limit = 1});
    if (newest.empty()) throw usage_error("there are no runs yet");
    return newest.front();
  }
  if (name.starts_with(kKeyPrefix)) {
    const auto use = ledger.runs().find_key(name.substr(kKeyPrefix.size()));
    if (!use)
      throw usage_error("no run has the key '{}'", printable(name.substr(kKeyPrefix.size())));
    if (use->ended_as) {
      throw usage_error("run {} had that key and {}, but gc has deleted it", use->run,
                        name_of(*use->ended_as));
    }
    return use->run;
  }
  const auto id = parse_integer(name);
  if (!id) throw usage_error("'{}' is not a run: give an id, last, or key:KEY", printable(name));
  return *id;
}

std::vector<RunState> states_in(const Settings& settings) {
  std::vector<RunState> states;
  for (const auto& list : settings.all("state")) {
    for (std::string_view rest = list; !rest.empty() || states.empty();) {
      const auto state = from_name<RunState>(trim(take_until(rest, ',')));
      const auto all = names(RunState{});
      if (!state)
        throw settings.wrong("state", "one of " + join(Strings{all.begin(), all.end()}, ", "));
      states.push_back(*state);
    }
  }
  return states;
}

}  // namespace

Run named_run(Project& project, const std::string& name) {
  SqlLedger* ledger = project.existing_ledger();
  if (ledger == nullptr) throw usage_error("there are no runs in {}", project.state_directory());
  auto run = ledger->runs().find(id_of(*ledger, name));
  if (!run) throw usage_error("there is no run {}; see: {}", name, project.command("status"));
  return std::move(*run);
}

std::optional<RunFilter> run_filter(const Project& project) {
  const Settings& settings = project.settings();
  RunFilter filter{.states = states_in(settings), .target = settings.text("target")};
  if (const auto since = settings.text("since")) {
    const auto ago = parse_duration(*since);
    filter.since = ago ? wall_now() - *ago : parse_local_time(*since);
    if (!filter.since) {
      throw settings.wrong("since", "a duration such as 1d, or a date such as 2027-01-31");
    }
  }
  if (filter.states.empty() && !filter.target && !filter.since) return std::nullopt;
  return filter;
}

std::optional<std::vector<RunId>> selected_runs(Project& project) {
  std::vector<RunId> ids;
  if (!project.operands().empty()) {
    for (const std::string_view option : {"state", "target", "since"}) {
      if (project.settings().on_command_line(option)) {
        throw usage_error("name runs or select them with --{}, not both", option);
      }
    }
    for (const auto& name : project.operands()) ids.push_back(named_run(project, name).id);
    return ids;
  }
  const auto filter = run_filter(project);
  if (!filter) return std::nullopt;
  if (SqlLedger* ledger = project.existing_ledger()) ids = ledger->runs().select(*filter);
  std::ranges::reverse(ids);
  return ids;
}

}  // namespace holdfast
