#include <unistd.h>

#include <limits>

#include "base/message.h"
#include "cli/outcome.h"
#include "cli/verbs/verbs.h"
#include "engine/queue.h"
#include "intake/json_request.h"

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
  return ids;
}

}  // namespace

Exit submit(Project& project) {
  const Settings& settings = project.settings();
  const PipelineFile& file = project.file();
  const Blueprint blueprint{file, project.file_path(),
                            targets_or_default(file, project.operands())};
  Run request = project.request();
  request.priority = settings.integer("priority", -std::numeric_limits<int>::max()).value_or(0);

  if (const auto batch = settings.text("batch")) {
    const std::string text = read_batch(settings, *batch);
    const auto ids = queue_batch(project.ledger(), blueprint, request, text, *batch);
    project.ledger().commit();
    print_run_ids(project, ids);
  } else {
    Draft draft = draft_run(blueprint, std::move(request));
    Ledger& ledger = project.ledger();
    const RunId id = enqueue(ledger, ledger.runs().add_recipe(blueprint.recipe), std::move(draft));
    ledger.commit();
    print_run_id(project, id);
    if (const auto run = ledger.runs().find(id);
        run && can_resume(*run) && (run->ended || !run->served)) {
      say(fmt::format("that key names run {} ({}), which is not queued again. To do so: {}", id,
                      name_of(run->state()),
                      project.command(fmt::format("resume --queue {}", id))));
    }
  }
  return Exit::ok;
}

}  // namespace holdfast::verbs
