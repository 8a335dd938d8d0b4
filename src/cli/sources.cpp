#include "cli/sources.h"

#include <unistd.h>

#include <algorithm>

#include "base/message.h"
#include "ledger/sql_ledger.h"

namespace holdfast {
namespace {

// While there are schedules, since nothing announces that the clock was set; and where edits are
// not announced either.
constexpr Duration kLookInterval = 5s;

}  // namespace

Sources::Sources(Project& project, Observer& observer, bool until_drained)
    : project_(project),
      observer_(observer),
      watched_(project.file_path()),
      must_poll_(!watched_.watch()),
      intakes_(project, until_drained) {}

void Sources::reread() {
  const bool first = std::exchange(first_look_, false);
  try {
    // With --state-dir there need be none.
    if (!file_ && !file_info(project_.file_path())) return;
    auto file = watched_.reread();
    if (!file) return;
    timetable_ = std::make_unique<Timetable>(*file, project_.file_path());
    file_ = std::move(file);
    intakes_.update(file_->intakes);
    if (!first)
      observer_.notice(0, fmt::format("{} has changed, and is now in use", project_.file_name()));
  } catch (const Error& error) {
    // Queued runs have their own definitions.
    say(fmt::format("warning: {}. {}", error.what(),
                    file_ ? "The last valid file stays in use"
                          : "No schedule fires and no intake is read until that is mended"));
  }
}

bool Sources::tend() {
  const auto due = [&] { return timetable_ && timetable_->due(wall_now()); };
  if (watched_.take_events() || steady_now() >= next_look_ || due()) {
    reread();
    const bool scheduled =
        timetable_ && std::ranges::any_of(file_->pipelines, [](const Pipeline& pipeline) {
          return pipeline.timing.has_value();
        });
    next_look_ = must_poll_ || scheduled ? steady_now() + kLookInterval : kNever;
  }
  intakes_.tend();
  if (!due()) return false;
  timetable_->fire(project_.ledger(), observer_, {.user = getuid(), .created = wall_now()},
                   wall_now());
  return true;
}

bool Sources::drained() const {
  return intakes_.drained() && !(timetable_ && timetable_->behind(wall_now()));
}

std::vector<int> Sources::descriptors() const {
  std::vector<int> fds = intakes_.descriptors();
  fds.push_back(watched_.fd());
  return fds;
}

Instant Sources::next_event() const {
  const Instant next = std::min(next_look_, intakes_.next_event());
  if (!timetable_ || timetable_->next() == Time::max()) return next;
  return std::min(next, steady_now() + (timetable_->next() - wall_now()));
}

}  // namespace holdfast
