#include "engine/values.h"

#include <algorithm>

#include "pipeline/params.h"

namespace holdfast {
namespace {

// Linux takes 2 MiB of arguments and environment, by default.
constexpr std::size_t kMostInheritedBytes = 1U << 20U;

}  // namespace

Params read_values(std::string_view text, const Params& params) {
  if (text.size() > kMostValueBytes)
    throw usage_error("$HOLDFAST_OUTPUT is past the limit of 64 KiB");
  Params values;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = without_bom(take_line(text));
    if (trim(line).empty()) continue;
    // See with_secrets.sh.
    if (line == "***")
      throw usage_error("line {} of $HOLDFAST_OUTPUT held a secret, and values are stored", number);
    const bool well_formed = is_text(line) && line.find('=') != std::string_view::npos;
    const std::string name{take_until(line, '=')};
    if (!well_formed || !is_variable_name(name)) {
      throw usage_error("line {} of $HOLDFAST_OUTPUT is not NAME=VALUE in UTF-8", number);
    }
    if (is_reserved_name(name) || params.contains(name)) {
      throw usage_error("$HOLDFAST_OUTPUT cannot set {}, which is {}", name,
                        params.contains(name) ? "a parameter" : "reserved");
    }
    values[name] = trim(line);
  }
  return values;
}

void Inheritance::gather(StepId need, const std::optional<std::string>& item, Pool& pool) {
  const std::string& action = plan_.steps[need].action->name;
  // For a hook, it is the run's own actions that are met.
  const bool from_earlier_run = plan_.steps[need].met && !run_.ending;
  ResultBook& results = services_.ledger.results();
  const auto all = from_earlier_run ? results.values(run_.file, action, item, reuse_.params_hash())
                                    : services_.ledger.jobs().values(run_.id, action, item);
  if (from_earlier_run && all.empty() && warned_.emplace(need, "").second &&
      results.any_values(run_.file, action)) {
    services_.observer.notice(
        run_.id,
        fmt::format("warning: {} passes nothing on, since it has no result for these parameters",
                    action));
  }
  for (const Params& values : all) {
    for (const auto& [name, value] : values) {
      if (pool.values.try_emplace(name, value).first->second != value) pool.disputed.insert(name);
    }
  }
}

Params Inheritance::values_for(StepId step, const std::string& item) {
  const Step& planned = plan_.steps[step];
  const auto shares_items = [&](StepId need) { return plan_.steps[need].origin == planned.origin; };
  const auto [common, fresh] = common_.try_emplace(step);
  for (const StepId need : planned.needs) {
    if (fresh && !shares_items(need)) gather(need, std::nullopt, common->second);
  }
  Pool pool = common->second;
  if (!planned.action->for_each) common_.erase(common);
  for (const auto* needs : {&planned.needs, &planned.item_needs}) {
    for (const StepId need : *needs) {
      if (shares_items(need)) gather(need, item, pool);
    }
  }

  for (const auto& name : pool.disputed) {
    pool.values.erase(name);
    const auto uses = [&](const std::string& word) {
      return word.find("$" + name) != std::string::npos ||
             word.find("${" + name) != std::string::npos;
    };
    if (std::ranges::any_of(planned.action->command.words, uses) &&
        warned_.emplace(step, name).second) {
      services_.observer.notice(
          run_.id,
          fmt::format(
              "warning: {} gets no {}, since the jobs that it needs give it different values",
              planned.action->name, name));
    }
  }
  std::size_t bytes = 0;
  for (const auto& [name, value] : pool.values) bytes += name.size() + value.size();
  if (bytes > kMostInheritedBytes)
    throw usage_error("the values of its needs are past the limit of 1 MiB");
  return std::move(pool.values);
}

}  // namespace holdfast
