#include <unistd.h>

#include <limits>

#include "base/message.h"
#include "cli/outcome.h"
#include "cli/verbs/verbs.h"
#include "engine/queue.h"
#include "intake/json_request.h"
#include "pipeline/period.h"

namespace holdfast::verbs {
namespace {

constexpr std::size_t kLargestBatch = 1U << 30U;

// Read whole before the ledger is locked, so that a slow producer holds up nobody.
std::string read_batch(const Settings& settings, const std::string& name) {
  if (settings.text("key"))
    throw usage_error("--key names one run; in a batch, each line has its own");
  if (name == "-") return read_all(STDIN_FILENO, "standard input", kLargestBatch);
  auto text = read_users_file(settings.path("batch").value(), kLargestBatch);
  if (!text) throw usage_error("there is no batch file {}", name);
  return std::move(*text);
}

std::vector<RunId> queue_batch(Ledger& ledger, const Blueprint& blueprint, const Run& request,
                               std::string_view text, const std::string& name) {
  const RecipeId recipe = ledger.runs().add_recipe(blueprint.recipe);
  std::vector<RunId> ids;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(without_bom(take_line(text)));
    if (line.empty()) continue;
    try {
      ids.push_back(enqueue(ledger, recipe, draft_run(blueprint, read_batch_line(line, request))));
    } catch (const Error& error) {
      if (error.exit() != Exit::usage) throw;
      throw usage_error("line {} of {}: {}. Nothing was queued", number,
                        name == "-" ? "standard input" : name, error.what());
    }
  }
  ledger.commit();
  return ids;
}

std::vector<Draft> draft_dates(const Settings& settings, const Blueprint& blueprint,
                               const Run& request) {
  if (settings.text("batch")) throw usage_error("give --dates or --batch, not both");
  const auto every = from_name<Every>(settings.text("every").value_or("day"));
  if (!every) throw settings.wrong("every", "day, week or month");
  if (!blueprint.params.contains(kDate) && !blueprint.params.contains(kEndDate)) {
    throw usage_error(
        "--dates fills the parameters date and end_date, and {} declares neither for these targets",
        blueprint.file.path);
  }
  if (request.params.contains(kDate) || request.params.contains(kEndDate)) {
    throw usage_error("--dates fills date and end_date; leave out their -p");
  }
  std::vector<Draft> drafts;
  for (const Period& period : periods_in(settings.text("dates").value(), *every)) {
    Run run = request;
    period.fill(run.params, blueprint.params);
    if (run.key) *run.key += "/" + format_day(period.first);
    drafts.push_back(draft_run(blueprint, std::move(run)));
  }
  return drafts;
}

// With one commit. A known key's run is left as it is, and the user is told if that is for good.
std::vector<RunId> queue_drafts(Project& project, const Blueprint& blueprint,
                                const std::vector<Draft>& drafts) {
  Ledger& ledger = project.ledger();
  RunId newest = 0;
  std::vector<RunId> ids;
  outlast_outages([&] {
    const RecipeId recipe = ledger.runs().add_recipe(blueprint.recipe);
    newest = ledger.runs().last_id();
    ids.clear();
    for (const Draft& draft : drafts) ids.push_back(enqueue(ledger, recipe, draft));
    ledger.commit();
  });
  for (const RunId id : ids) {
    const auto run = id <= newest ? ledger.runs().find(id) : std::nullopt;
    if (!run || !can_resume(*run) || (!run->ended && run->served)) continue;
    say(fmt::format("{} names run {} ({}), which is not queued again. To do so: {}",
                    ids.size() == 1 ? "that key" : run->key.value_or(""), id, name_of(run->state()),
                    project.command(fmt::format("resume --queue {}", id))));
  }
  return ids;
}

}  // namespace

Exit submit(Project& project) {
  const Settings& settings = project.settings();
  const Blueprint blueprint = project.blueprint();
  Run request = project.request();
  request.priority = settings.integer("priority", -std::numeric_limits<int>::max()).value_or(0);

  if (settings.text("dates")) {
    print_run_ids(project,
                  queue_drafts(project, blueprint, draft_dates(settings, blueprint, request)));
  } else if (settings.on_command_line("every")) {
    throw usage_error("--every goes with --dates");
  } else if (const auto batch = settings.text("batch")) {
    const std::string text = read_batch(settings, *batch);
    print_run_ids(project, outlast_outages([&] {
                    return queue_batch(project.ledger(), blueprint, request, text, *batch);
                  }));
  } else {
    print_run_id(
        project,
        queue_drafts(project, blueprint, {draft_run(blueprint, std::move(request))}).front());
  }
  return Exit::ok;
}

}  // namespace holdfast::verbs
