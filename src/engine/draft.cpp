#include "engine/draft.h"

#include "base/fields.h"
#include "engine/item_source.h"
#include "pipeline/expand.h"
#include "pipeline/params.h"
#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

constexpr std::size_t kLongestKey = 1024;

// Stored with each key, so this is part of the ledger's format.
std::int64_t request_hash(const Blueprint& blueprint, const Params& params) {
  const Recipe& recipe = blueprint.recipe;
  FieldWriter out;
  out.add("", recipe.file.substr(recipe.file.rfind('/') + 1)).add_each("", recipe.targets);
  for (const auto& [name, value] : params) out.add(name, value);
  if (blueprint.plan->choice.only) out.add("--only", "");
  out.add_each("--item", blueprint.plan->choice.items);
  return stable_hash(out.finish());
}

Draft checked(const Blueprint& blueprint, Run run) {
  run.file = blueprint.recipe.file;
  run.targets = blueprint.recipe.targets;
  try {
    count_jobs(*blueprint.plan, run.params);
    check_chosen_items(nullptr, run, *blueprint.plan);
    for (const Plan& hooks : blueprint.plan->hooks) {
      count_jobs(hooks, run.params);
      lock_names(hooks, run.params);
    }
    Strings locks = lock_names(*blueprint.plan, run.params);
    return {std::move(run), std::move(locks)};
  } catch (const Mistake& mistake) {
    throw mistake.in(blueprint.file.path);
  }
}

}  // namespace

Blueprint::Blueprint(const PipelineFile& pipeline_file, std::string path, Strings targets,
                     const Choice& choice)
    : file(pipeline_file),
      plan(std::make_shared<const Plan>(make_plan(file, targets, choice))),
      params(declared_for(file, targets, *plan)),
      recipe{std::move(path), std::move(targets), encode_plan(*plan), !plan->executors.empty()} {}

Draft draft_run(const Blueprint& blueprint, Run request) {
  const std::int64_t given = request_hash(blueprint, request.params);
  request.params = resolve_params(blueprint.params, blueprint.file.path, std::move(request.params));
  Draft draft = checked(blueprint, std::move(request));
  if (const auto& key = draft.run.key) {
    if (key->empty() || key->size() > kLongestKey || !is_text(*key) ||
        has_control_character(*key)) {
      throw usage_error("a key must be 1 to {} bytes of UTF-8 text, on one line", kLongestKey);
    }
    draft.key = {
        .key = *key, .given = given, .resolved = request_hash(blueprint, draft.run.params)};
  }
  return draft;
}

Draft redraft_run(const Blueprint& blueprint, Run run) {
  for (const auto& [name, parameter] : blueprint.params) {
    if (run.params.contains(name) || parameter.optional) continue;
    if (!parameter.default_value) {
      throw Mistake{parameter.where, "parameter '{}' is new since run {}; give it a default", name,
                    run.id}
          .in(blueprint.file.path);
    }
    run.params.emplace(name, *parameter.default_value);
  }
  return checked(blueprint, std::move(run));
}

std::optional<KeyUse> known_key(Ledger& ledger, const Draft& draft) {
  if (!draft.key) return std::nullopt;
  auto known = ledger.runs().find_key(draft.key->key);
  // A request that is repeated word for word matches even if a default has changed since.
  if (known && known->given != draft.key->given && known->resolved != draft.key->resolved) {
    throw usage_error(
        "the key '{}' names run {}, which has another file, or other targets or parameters",
        known->key, known->run);
  }
  return known;
}

void bind_key(Ledger& ledger, const Draft& draft, RunId run) {
  if (!draft.key) return;
  KeyUse use = *draft.key;
  use.run = run;
  ledger.runs().add_key(use);
}

}  // namespace holdfast
