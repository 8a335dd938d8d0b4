#include "engine/reuse.h"

#include <algorithm>
#include <limits>

#include "base/fields.h"
#include "base/s3_url.h"
#include "pipeline/expand.h"

namespace holdfast {
namespace {

// The moment of a job that runs in this run.
constexpr Moment kJustNow = std::numeric_limits<Moment>::max();

std::int64_t hash_params(const Run& run) {
  FieldWriter out;
  for (const auto& [name, value] : run.params) out.add(name, value);
  return stable_hash(out.add("", run.message).finish());
}

// What decides its result, and not where, when or with how much it runs.
std::int64_t hash_definition(const Plan& plan, const Action& action) {
  FieldWriter out;
  out.add_each(name_of(action.command.kind), action.command.words);
  out.add_each("output", action.outputs).add_each("file", action.files);
  Variables env = action.env;
  env.insert(plan.env.begin(), plan.env.end());
  for (const auto& [name, value] : env) out.add("env " + name, value);
  for (const auto& [name, source] : action.secrets) out.add("secret " + name, source);
  std::set<std::string_view> needs;
  for (const Reference& need : action.needs) needs.insert(need.name);
  if (const auto& each = action.for_each; each && each->source == ItemSource::action) {
    needs.insert(each->values.at(0));
  }
  for (const auto need : needs) out.add("need", need);
  return stable_hash(out.finish());
}

void add_to(std::int64_t& sum, std::string_view text) {
  sum = static_cast<std::int64_t>(static_cast<std::uint64_t>(sum) +
                                  static_cast<std::uint64_t>(stable_hash(text)));
}

}  // namespace

void fingerprint(std::int64_t& sum, std::string_view path, const OutputState& state) {
  add_to(sum,
         fmt::format("{} {} {} {}", static_cast<int>(state.kind), state.size, state.stamp, path));
}

Reuse::Reuse(Machine& machine, ResultBook* results, const Run& run, const Plan& plan)
    : machine_(machine),
      results_(results),
      run_(run),
      plan_(plan),
      directory_(parent_of(run.file)),
      params_(hash_params(run)) {
  const auto has_reuse = [](const Step& step) { return step.has_jobs() && step.action->reuse; };
  if (std::ranges::none_of(plan.steps, has_reuse)) return;
  nodes_.resize(plan.steps.size());
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const StepId origin = plan.steps[id].origin;
    if (origin != id) nodes_[id].shares_items = nodes_[origin].shares_items = true;
  }
}

Basis Reuse::basis_of(StepId step, const std::string& item) {
  const Action& action = *plan_.steps[step].action;
  if (last_definition_.first != &action)
    last_definition_ = {&action, hash_definition(plan_, action)};
  Basis basis{action.outputs.empty() ? params_ : 0, last_definition_.second, params_};
  for (const auto& output : output_paths(action, run_.params, item)) add_to(basis.place, output);
  for (const auto& file : file_paths(action, run_.params, item)) {
    if (in_s3(file)) continue;
    const auto answer = machine_.look_at(path_from(directory_, file), {});
    if (const auto* state = std::get_if<OutputState>(&answer))
      fingerprint(basis.definition, file, *state);
  }
  return basis;
}

Moment Reuse::latest(StepId step, const std::optional<std::string>& item) {
  return results_ == nullptr ? 0
                             : results_->latest(run_.file, plan_.steps[step].action->name, item);
}

Reuse::Change Reuse::last_in(StepId step) const {
  const Node& node = nodes_[step];
  return node.left > 0 ? Change{kJustNow, step} : node.own;
}

void Reuse::follow(Node& node, StepId step, StepId earlier) {
  const Step& other = plan_.steps[earlier];
  const Node& before = nodes_[earlier];
  const bool counts = other.action && other.action->reuse;
  const Change whole = counts ? std::max(before.upstream, last_in(earlier)) : before.upstream;
  node.upstream = std::max(node.upstream, whole);
  if (other.origin != plan_.steps[step].origin || !other.has_jobs()) {
    node.outer = std::max(node.outer, whole);
    return;
  }
  node.outer = std::max(node.outer, before.outer);
  if (counts) {
    node.siblings.insert(earlier);
  } else {
    node.siblings.insert(before.siblings.begin(), before.siblings.end());
  }
}

void Reuse::reach(StepId step) {
  if (!in_use()) return;
  const Step& planned = plan_.steps[step];
  Node& node = nodes_[step];
  for (const StepId earlier : planned.after) {
    for (std::optional link = earlier; link; link = plan_.steps[*link].source())
      follow(node, step, *link);
  }
  node.floor = node.outer;
  for (const StepId need : planned.needs) node.floor = std::max(node.floor, last_in(need));

  if (planned.has_jobs()) {
    node.left = 1;
  } else if (planned.action) {
    node.own = {latest(step, std::nullopt), step};
    if (planned.met) return;
    node.own =
        std::max({node.own, node.floor, planned.source() ? last_in(*planned.source()) : Change{}});
  }
}

Moment Reuse::date(StepId step, Fact fact, std::vector<Fact>& news) {
  const std::string& action = plan_.steps[step].action->name;
  const auto known =
      results_ == nullptr ? std::nullopt : results_->find(run_.file, action, "", fact.place);
  if (known && known->basis.definition == fact.hash) return known->ended;
  fact.always = fact.always && !known;
  news.push_back(fact);
  return fact.always ? 0 : kJustNow;
}

std::vector<Fact> Reuse::open(StepId step, const Items& items) {
  std::vector<Fact> news;
  if (!in_use()) return news;
  const Action& action = *plan_.steps[step].action;
  Node& node = nodes_[step];
  node.left = items.size();
  if (node.shares_items) node.ended.assign(items.size(), kJustNow);
  // With an edit undone, its old outputs may still be there, but others were built on the new.
  if (action.reuse)
    node.redefined = date(step, {-1, stable_hash(join(action.outputs, "\n")), true}, news);
  if (!action.for_each) return news;
  node.own = {date(step, {-1 - params_, items.digest()}, news), step, true};
  if (!plan_.choice.items.empty())
    node.own = std::max(node.own, Change{latest(step, std::nullopt), step});
  return news;
}

Reuse::Change Reuse::floor_of(StepId step, std::size_t index, const std::string& item) {
  Change floor = nodes_[step].floor;
  const auto consider = [&](StepId other) {
    const auto& ended = nodes_[other].ended;
    const Moment moment = index < ended.size() ? ended[index] : kJustNow;
    floor = std::max(floor,
                     Change{plan_.steps[other].has_jobs() ? moment : latest(other, item), other});
  };
  std::ranges::for_each(plan_.steps[step].item_needs, consider);
  std::ranges::for_each(nodes_[step].siblings, consider);
  return floor;
}

std::optional<std::string> Reuse::untracked_file(const Action& action, const std::string& item) {
  for (const auto& file : file_paths(action, run_.params, item)) {
    if (in_s3(file)) return file;
    const auto answer = machine_.look_at(path_from(directory_, file), {});
    const auto* state = std::get_if<OutputState>(&answer);
    if (state == nullptr || state->kind != OutputState::Kind::file) return file;
  }
  return std::nullopt;
}

std::string Reuse::objection(StepId step, const std::string& item, const Basis& basis,
                             const Result& result, Change floor) {
  const Action& action = *plan_.steps[step].action;
  auto [others, fresh] = unsettled_.try_emplace(step);
  if (fresh) others->second = results_->unsettled(action.name, run_.id);
  if (others->second.contains({item, basis.place}))
    return "another run has an attempt at it that has no verdict";
  if (!result.good)
    return fmt::format("its last attempt, in run {}, did not succeed or was not alone", result.run);
  if (result.basis.params != basis.params)
    return fmt::format("run {} had other parameters", result.run);
  if (const auto file = untracked_file(action, item)) return *file + ", under files, is not a file";
  if (result.basis.definition != basis.definition || result.began < nodes_[step].redefined) {
    return action.files.empty() ? "its definition has changed"
                                : "its definition or files have changed";
  }
  if (floor.moment <= result.began) return "";
  const std::string& other = plan_.steps[floor.step].action->name;
  if (floor.of_items) return fmt::format("the items of {} have changed", other);
  return other + (floor.moment == kJustNow ? " runs first" : " has run since");
}

Answer<std::string> Reuse::check_outputs(const Action& action, const std::string& item,
                                         const Result& result, Instant since) {
  std::int64_t sum = 0;
  for (const auto& output : output_paths(action, run_.params, item)) {
    if (in_s3(output) && !S3Url::parse(output)) return output + " is not there";
    auto answer = machine_.look_at(in_s3(output) ? output : path_from(directory_, output), since);
    if (const auto* doubt = std::get_if<Doubt>(&answer)) {
      if (doubt->kind != Doubt::Kind::fault) return *doubt;
      return "its outputs cannot be checked: " + doubt->why;
    }
    const auto& state = std::get<OutputState>(answer);
    if (state.kind == OutputState::Kind::missing) return output + " is not there";
    fingerprint(sum, output, state);
  }
  return sum == result.outputs ? "" : "its outputs have changed";
}

Answer<Finding> Reuse::examine(StepId step, std::size_t index, const std::string& item,
                               Instant since) {
  const Action& action = *plan_.steps[step].action;
  if (!plan_.steps[step].reuses())
    return Finding{.why = action.reuse ? "it is forced" : "reuse is off"};
  const Basis basis = basis_of(step, item);
  auto result = results_ == nullptr ? std::nullopt
                                    : results_->find(run_.file, action.name, item, basis.place);
  if (!result) return Finding{.why = "it has no earlier result"};
  Answer<std::string> why = objection(step, item, basis, *result, floor_of(step, index, item));
  if (std::get<std::string>(why).empty()) why = check_outputs(action, item, *result, since);
  if (const auto* doubt = std::get_if<Doubt>(&why)) return *doubt;
  if (auto& text = std::get<std::string>(why); !text.empty())
    return Finding{.why = std::move(text)};

  Node& node = nodes_[step];
  --node.left;
  node.own = std::max(node.own, Change{result->ended, step});
  if (node.shares_items) node.ended[index] = result->ended;
  return Finding{std::move(result)};
}

}  // namespace holdfast
