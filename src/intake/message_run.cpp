#include "intake/message_run.h"

#include "engine/queue.h"
#include "intake/json_request.h"
#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

Draft draft_from(const Intake& intake, const Blueprint& blueprint, Run request,
                 const aws::Message& message) {
  Params fields = read_message_fields(message.body);
  const auto named = fields.find(intake.key);
  if (!intake.key.empty() && (named == fields.end() || named->second.empty())) {
    throw usage_error("its key, the field '{}', is missing or empty", intake.key);
  }
  request.key = fmt::format("{}/{}", intake.name, intake.key.empty() ? message.id : named->second);
  for (const auto& [name, parameter] : blueprint.params) {
    if (auto field = fields.extract(name)) {
      request.params.insert(std::move(field));
    } else if (!parameter.default_value && !parameter.optional) {
      throw usage_error("the field '{}' is missing or null, and that parameter has no default",
                        name);
    }
  }
  return draft_run(blueprint, std::move(request));
}

// Its plan is one action that stands for the target, so that it is reported like any other run.
RunId record_refusal(Ledger& ledger, const Intake& intake, const std::string& file, Run run,
                     const std::string& fault) {
  const Action stand_in{.name = intake.target, .command = {CommandKind::exception, {"refused"}}};
  const Plan plan{.steps = {{std::make_shared<const Action>(stand_in)}}};
  run.recipe = ledger.runs().add_recipe({file, {intake.target}, encode_plan(plan)});
  run.refused = true;
  run.stored_state = RunState::failed;
  run.ended = run.created;
  run.id = ledger.runs().add(run);
  ledger.runs().update(run);
  ledger.runs().add_key({.key = run.key.value(), .run = run.id});
  ledger.jobs().save(
      {.key = {run.id, intake.target},
       .state = JobState::failed,
       .failure = Failure{Reason::rejected, "the message cannot be used: " + fault}});
  return run.id;
}

}  // namespace

Taken take_message(Ledger& ledger, const Intake& intake, const Blueprint& blueprint, Run request,
                   const aws::Message& message) {
  ledger.begin();
  request.message = message.body;
  try {
    Draft draft = draft_from(intake, blueprint, request, message);
    return {enqueue(ledger, ledger.runs().add_recipe(blueprint.recipe), std::move(draft))};
  } catch (const Error& error) {
    if (error.exit() != Exit::usage) throw;
    // Never the key that it asked for, which a mended message may yet want.
    request.key = fmt::format("{}:refused/{}", intake.name, printable(message.id));
    if (const auto known = ledger.runs().find_key(*request.key)) return {known->run};
    return {record_refusal(ledger, intake, blueprint.recipe.file, std::move(request), error.what()),
            error.what()};
  }
}

std::string intake_warning(const Intake& intake, const Blueprint& blueprint) {
  for (const Step& step : blueprint.plan->steps) {
    if (!step.has_jobs() || step.action->locks_where != Position{}) continue;
    return fmt::format(
        "each run of the intake '{}' takes the lock '{}', so they go one at a time. Give that "
        "action "
        "`locks` that depend on the message, or `locks: [{}]` if that is what you want",
        intake.name, step.action->name, step.action->name);
  }
  return "";
}

}  // namespace holdfast
