#include "executors/emr/steps.h"

#include <algorithm>

namespace holdfast::emr {
namespace {

constexpr std::string_view kStepName = "holdfast ";

// In a worker's command they follow the cluster's id.
Strings tokens_of(const aws::Step& step) {
  if (!step.name.starts_with(kStepName)) return {};
  const auto cluster = std::find_if(step.words.rbegin(), step.words.rend(),
                                    [](const auto& word) { return word.starts_with("j-"); });
  return cluster == step.words.rend() ? Strings{} : Strings{cluster.base(), step.words.end()};
}

}  // namespace

aws::Step make_step(Strings command, const Strings& tokens) {
  command.insert(command.end(), tokens.begin(), tokens.end());
  const std::string more = tokens.size() > 1 ? fmt::format(" +{}", tokens.size() - 1) : "";
  return {.name = fmt::format("{}{}{}", kStepName, tokens.front(), more),
          .words = std::move(command)};
}

StepIndex::StepIndex(const std::vector<aws::Step>& steps) {
  for (const aws::Step& step : steps) {
    const Strings tokens = tokens_of(step);
    const Sighting sighting{{.id = step.id, .state = step.state, .reason = step.reason},
                            tokens.size()};
    for (const Token& token : tokens) sightings_.emplace(token, sighting);
  }
}

const Sighting* StepIndex::find(const Token& token, const std::string& id) const {
  const Sighting* found = nullptr;
  for (auto [entry, end] = sightings_.equal_range(token); entry != end; ++entry) {
    const aws::Step& step = entry->second.step;
    if ((id.empty() || step.id == id) && (found == nullptr || !step.ended()))
      found = &entry->second;
  }
  return found;
}

}  // namespace holdfast::emr
