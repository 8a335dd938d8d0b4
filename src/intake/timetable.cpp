#include "intake/timetable.h"

#include <algorithm>

#include "engine/queue.h"

namespace holdfast {
namespace {

// An instant that is seen later than this was missed.
constexpr Duration kOnTime = 1min;
// They share a transaction, which shuts out other writers.
constexpr std::size_t kMostAtOnce = 1000;

}  // namespace

Timetable::Entry::Entry(const PipelineFile& file, const std::string& path,
                        const Pipeline& scheduled)
    : pipeline(scheduled),
      timing(scheduled.timing.value()),
      cron(timing),
      blueprint(file, path, {pipeline.name}, {.schedule = pipeline.name}) {}

Timetable::Timetable(const PipelineFile& file, std::string path) : path_(std::move(path)) {
  for (const Pipeline& pipeline : file.pipelines) {
    if (pipeline.timing) entries_.emplace_back(file, path_, pipeline);
  }
}

std::vector<Firing> Timetable::advance(const Entry& entry, Bookmark& mark, Time now,
                                       Observer& observer) {
  const CatchUp policy = entry.timing.catch_up;
  std::vector<Firing> firings;
  std::size_t missed = 0;
  mark.done_until = std::min(mark.done_until, now);
  for (Firing firing = entry.cron.next(mark.done_until);
       firing.instant <= now && firings.size() < kMostAtOnce;
       firing = entry.cron.next(firing.instant)) {
    mark.done_until = firing.instant;
    if (policy != CatchUp::all) missed += std::exchange(firings, {}).size();
    if (policy == CatchUp::none && now - firing.instant > kOnTime) {
      ++missed;
    } else {
      firings.push_back(firing);
    }
  }
  if (missed > 0) {
    observer.notice(
        0, fmt::format("the schedule of {} leaves out {}, since catch_up is {}",
                       entry.pipeline.name, count_of(missed, "missed instant"), name_of(policy)));
  }
  return firings;
}

std::optional<RunId> Timetable::queue(Ledger& ledger, const Entry& entry, const Firing& firing,
                                      Run request) {
  request.key =
      fmt::format("{}@{}Z", entry.pipeline.name, format_utc(firing.instant).substr(0, 16));
  if (ledger.runs().find_key(*request.key)) return std::nullopt;
  entry.cron.period_of(firing).fill(request.params, entry.blueprint.params);
  Draft draft = draft_run(entry.blueprint, std::move(request));
  return enqueue(ledger, ledger.runs().add_recipe(entry.blueprint.recipe), std::move(draft));
}

void Timetable::fire(Ledger& ledger, Observer& observer, const Run& request, Time now) {
  ledger.begin();
  const std::vector<Bookmark> before = ledger.runs().bookmarks(path_);
  std::vector<Bookmark> after;
  Time next = Time::max();
  for (const Entry& entry : entries_) {
    const std::string& name = entry.pipeline.name;
    const std::string rule = fmt::format("{} {}", entry.timing.line, entry.timing.zone);
    const auto known = std::ranges::find(before, name, &Bookmark::pipeline);
    Bookmark& mark = after.emplace_back(known == before.end() ? Bookmark{name} : *known);
    if (std::exchange(mark.rule, rule) != rule) mark.done_until = now;

    const auto last = ledger.runs().find(mark.last_run);
    const bool skipping = entry.timing.overlap == Overlap::skip && last && !last->ended;
    for (const Firing& firing : advance(entry, mark, now, observer)) {
      const auto leave_out = [&](const std::string& why) {
        observer.notice(0, fmt::format("the schedule of {} skips {}: {}", name,
                                       entry.cron.format(firing.instant), why));
      };
      try {
        if (skipping) {
          leave_out(fmt::format("run {} has not ended", last->id));
        } else {
          mark.last_run = queue(ledger, entry, firing, request).value_or(mark.last_run);
        }
      } catch (const Error& error) {
        if (error.exit() != Exit::usage) throw;
        leave_out(error.what());
      }
    }
    next = std::min(next, entry.cron.next(mark.done_until).instant);
  }
  std::ranges::sort(after, {}, &Bookmark::pipeline);
  if (after != before) ledger.runs().set_bookmarks(path_, after);
  ledger.commit();
  next_ = next;
  last_look_ = now;
}

}  // namespace holdfast
