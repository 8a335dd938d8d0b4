#include "engine/forecast.h"

#include <set>

#include "engine/item_source.h"

namespace holdfast {
namespace {

// What a resumed run does with a job that it has issued before; nothing for any other.
std::optional<Prospect> recall(JobBook* jobs, const Draft& draft, const Action& action,
                               const std::string& item) {
  const auto job = jobs == nullptr ? std::nullopt : jobs->find({draft.run.id, action.name, item});
  if (!job || job->version == 0) return std::nullopt;
  if (job->state == JobState::succeeded) return Prospect{action, item, true, "it has succeeded"};
  return Prospect{action, item, false, "it has yet to succeed"};
}

}  // namespace

void forecast(Machine& machine, Ledger* ledger, const Plan& plan, const Draft& draft,
              const Settle& settle, const std::function<void(const Prospect&)>& visit) {
  const Run& run = draft.run;
  Reuse reuse{machine, ledger == nullptr ? nullptr : &ledger->results(), run, plan};
  const std::set<std::string> redone{draft.redo.begin(), draft.redo.end()};
  const auto past_of = [&](const Action& action) {
    return run.id == 0 || redone.contains(action.name) ? nullptr : &ledger->jobs();
  };
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    reuse.reach(id);
    if (!step.action) continue;
    const Action& action = *step.action;
    if (!step.has_jobs()) {
      visit({action, "", true, action.enabled ? "it is taken as met" : "it is not enabled"});
      continue;
    }
    Items items;
    try {
      items = find_items(machine, past_of(plan.origin_of(id)), run, plan, id, 0).items;
    } catch (const Error& error) {
      visit({action, "", false, fmt::format("its items are not known yet ({})", error.what())});
      continue;
    }
    reuse.open(id, items);
    JobBook* past = past_of(action);
    for (std::size_t index = 0; index < items.size(); ++index) {
      const std::string item = items.at(index);
      if (const auto known = recall(past, draft, action, item)) {
        visit(*known);
        continue;
      }
      const Finding finding =
          certain(settle([&](Instant since) { return reuse.examine(id, index, item, since); }));
      visit({action, item, finding.result.has_value(),
             finding.result ? fmt::format("the result of run {} stands", finding.result->run)
                            : finding.why});
    }
  }
}

}  // namespace holdfast
