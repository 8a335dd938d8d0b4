#include "intake/timetable.h"

#include <algorithm>

#include "engine/queue.h"

namespace holdfast {
namespace {

// An instant that is seen later than this was missed.
constexpr Duration kOnTime = 1min;
// Hosts' clocks differ by less. A bookmark that is further ahead was set by one that was wrong.
constexpr Duration kMostSkew = 1h;
constexpr Duration kTimeToTakeOver = 10s;
constexpr Duration kLookAgainAfter = 100ms;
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
  const std::string& path = entry.blueprint.recipe.file;
  const std::string file = path.substr(path.rfind('/') + 1);
  request.key = fmt::format("{}{}@{}Z", file == "holdfast.yaml" ? "" : file + ":",
                            entry.pipeline.name, format_utc(firing.instant).substr(0, 16));
  if (const auto known = ledger.runs().find_key(*request.key)) {
    const auto run = ledger.runs().find(known->run);
    if (run && run->file != path)
      throw usage_error("its key names run {}, of {}", run->id, run->file);
    return std::nullopt;
  }
  entry.cron.period_of(firing).fill(request.params, entry.blueprint.params);
  Draft draft = draft_run(entry.blueprint, std::move(request));
  return enqueue(ledger, ledger.runs().add_recipe(entry.blueprint.recipe), std::move(draft));
}

Bookmark Timetable::bookmark_for(const Entry& entry, const std::vector<Bookmark>& stored,
                                 Time now) {
  const std::string rule = fmt::format("{} {}", entry.timing.line, entry.timing.zone);
  const auto known = std::ranges::find(stored, entry.pipeline.name, &Bookmark::pipeline);
  if (entry.mark && (known == stored.end() || known->rule != rule)) return *entry.mark;
  Bookmark mark = known == stored.end() ? Bookmark{entry.pipeline.name, rule, now} : *known;
  const bool edited = std::exchange(mark.rule, rule) != rule;
  if ((edited && mark.next > now) || mark.done_until > now + kMostSkew) mark.done_until = now;
  return mark;
}

Time Timetable::fire_one(Ledger& ledger, Observer& observer, Entry& entry, Bookmark& mark,
                         const Run& request, Time now) {
  const auto last = ledger.runs().find(mark.last_run);
  const bool skipping = entry.timing.overlap == Overlap::skip && last && !last->ended;
  mark.next = entry.cron.next(mark.done_until).instant;
  if (mark.next > now) return mark.next;
  if (skipping && !last->leader_alive && !entry.settled_by)
    entry.settled_by = now + kTimeToTakeOver;
  if (skipping && now < entry.settled_by) return now + kLookAgainAfter;
  entry.settled_by.reset();

  for (const Firing& firing : advance(entry, mark, now, observer)) {
    try {
      if (skipping) throw usage_error("run {} has not ended", last->id);
      mark.last_run = queue(ledger, entry, firing, request).value_or(mark.last_run);
    } catch (const Error& error) {
      if (error.exit() != Exit::usage) throw;
      observer.notice(0, fmt::format("the schedule of {} skips {}: {}", mark.pipeline,
                                     entry.cron.format(firing.instant), error.what()));
    }
  }
  return mark.next = entry.cron.next(mark.done_until).instant;
}

void Timetable::fire(Ledger& ledger, Observer& observer, const Run& request, Time now) {
  ledger.begin();
  const std::vector<Bookmark> before = ledger.runs().bookmarks(path_);
  std::vector<Bookmark> after;
  Time next = Time::max();
  for (Entry& entry : entries_) {
    Bookmark& mark = after.emplace_back(bookmark_for(entry, before, now));
    next = std::min(next, fire_one(ledger, observer, entry, mark, request, now));
  }
  std::ranges::sort(after, {}, &Bookmark::pipeline);
  if (after != before) ledger.runs().set_bookmarks(path_, after);
  ledger.commit();
  for (Entry& entry : entries_)
    entry.mark = *std::ranges::find(after, entry.pipeline.name, &Bookmark::pipeline);
  next_ = next;
  last_look_ = now;
}

bool Timetable::behind(Time now) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return !entry.mark || entry.mark->next <= now; });
}

}  // namespace holdfast
