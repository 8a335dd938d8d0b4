

#include <algorithm>
#include <set>
#include <thread>
#include <unordered_map>

#include "base/message.h"
#include "base/s3_url.h"
#include "cli/outcome.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "cli/verbs/verbs.h"
#include "pipeline/limits.h"
#include "report/describe.h"
#include "report/json.h"

namespace holdfast::verbs {
namespace {

constexpr Duration kFollowInterval = 100ms;
constexpr Duration kS3FollowInterval = 2s;
constexpr std::size_t kBlockBytes = 4U << 20U;

constexpr std::size_t kWholeLog = 1ULL << 40U;

struct Wanted {
  std::optional<std::string> action;
  std::optional<std::string> item;
  std::optional<int> attempt;
};

struct Found {
  std::vector<Attempt> attempts;
  std::size_t jobs = 0;
  bool items_unknown = false;
  std::optional<RunId> reused_from;
  // Whether any of the jobs may yet print something.
  bool more_to_come = false;
};

// For each wanted job: its attempts from the first that has `begun` to be printed, else its last.
Found find_attempts(Project& project, Reporter& reporter, const Run& run, const Wanted& wanted,
                    const std::function<bool(const Attempt&)>& begun) {
  Found found;
  // Jobs that were never issued have no logs, and matter one by one only to find an item among
  // them.
  const std::size_t most_unissued = wanted.item ? kMaxJobs : 0;
  reporter.summarise(
      run, most_unissued, [&](const Action* action, const Job& job, std::size_t count) {
        if (wanted.action && job.key.action != *wanted.action) return;
        const bool unread = action != nullptr && action->for_each && job.key.item.empty();
        if (wanted.item && job.key.item != *wanted.item && !unread) return;
        found.jobs += count;
        found.items_unknown = found.items_unknown || unread;
        found.more_to_come = found.more_to_come || job.state == JobState::running ||
                             (!has_ended(job.state) && !has_outcome(run));
        if (job.reused_from) found.reused_from = job.reused_from;
        if (job.version == 0) return;
        auto attempts = project.ledger().jobs().attempts(job.key);
        // An attempt that is only staged has printed nothing yet.
        std::erase_if(attempts, [&](const Attempt& attempt) {
          return wanted.attempt ? attempt.number != *wanted.attempt
                                : attempt.number > 1 && attempt.number > job.attempts;
        });
        auto first = std::ranges::find_if(attempts, begun);
        if (first == attempts.end() && !attempts.empty()) --first;
        found.attempts.insert(found.attempts.end(), first, attempts.end());
      });
  // Hooks are not listed until they are due.
  if (!run.ending && !has_outcome(run) && (!wanted.action || found.jobs == 0))
    found.more_to_come = found.more_to_come || !reporter.plan_of(run).hooks.empty();
  return found;
}

// Prints what is new in logs, with a heading whenever the source changes.
class LogPrinter {
 public:
  explicit LogPrinter(bool headings) : headings_(headings) {}

  [[nodiscard]] bool begun(const Attempt& attempt) const {
    return printed_.contains(attempt.token);
  }

  void print_news(JobStore& store, const Attempt& attempt) {
    Position& position = printed_[attempt.token];
    if (attempt.open && (steady_now() < position.next_read)) return;
    if (in_s3(store.location())) position.next_read = steady_now() + kS3FollowInterval;
    if (std::exchange(position.complete, !attempt.open)) return;
    for (std::string block;
         !(block = store.read_log(attempt.token, position.offset, kBlockBytes)).empty();) {
      if (std::exchange(last_, attempt.token) != attempt.token && headings_) heading(attempt);
      print(block);
      at_line_start_ = block.ends_with('\n');
      position.offset += std::ssize(block);
      if (block.size() < kBlockBytes) break;
    }
  }

 private:
  struct Position {
    std::int64_t offset = 0;
    bool complete = false;
    Instant next_read;
  };

  void heading(const Attempt& attempt) const {
    print_line(fmt::format("{}==> {}{} <==", at_line_start_ ? "" : "\n", job_label(attempt.job),
                           attempt.number > 1 ? fmt::format(", attempt {}", attempt.number) : ""));
  }

  bool headings_;
  std::unordered_map<Token, Position> printed_;
  Token last_;
  bool at_line_start_ = true;
};

void print_as_json(Project& project, const Run& run, const std::vector<Attempt>& attempts) {
  JsonArray logs;
  for (const Attempt& attempt : attempts) {
    logs.add(
        dump({{"action", attempt.job.action},
              {"item", text_or_null(attempt.job.item)},
              {"attempt", attempt.number},
              {"log", project.job_store(run, attempt).read_log(attempt.token, 0, kWholeLog)}}));
  }
  logs.close();
}

// Says where those logs are that only another host has, once for each place.
void leave_out_unreachable(Project& project, const Run& run, std::vector<Attempt>& attempts,
                           std::set<std::string>& told) {
  std::erase_if(attempts, [&](const Attempt& attempt) {
    const auto where = project.store_elsewhere(run, attempt);
    if (where && told.insert(*where).second) {
      say(fmt::format(
          "logs of this run are {}, which this host does not share; run this command there",
          *where));
    }
    return where.has_value();
  });
}

// For when no job matches. An action with no items is no mistake.
void check_wanted(Reporter& reporter, const Run& run, const Wanted& wanted) {
  const Plan& plan = reporter.plan_of(run);
  Strings actions = actions_of(plan);
  for (const Plan& hooks : plan.hooks)
    std::ranges::move(actions_of(hooks), std::back_inserter(actions));
  if (wanted.action && std::ranges::count(actions, *wanted.action) == 0) {
    throw usage_error("run {} has no action '{}'{}", run.id, printable(*wanted.action),
                      suggestion(*wanted.action, actions));
  }
  if (wanted.item)
    throw usage_error("run {} has no job for the item '{}'", run.id, printable(*wanted.item));
}

}  // namespace

Exit logs(Project& project) {
  const Settings& settings = project.settings();
  const Strings& operands = project.operands();
  const bool follow = settings.flag("follow");
  if (follow && project.json()) throw usage_error("--follow prints text; leave out --json");
  const Wanted wanted{operands.size() > 1 ? std::optional{operands[1]} : std::nullopt,
                      settings.text("item"), settings.integer("attempt", 1)};
  Run run = named_run(project, operands[0]);
  Reporter reporter = project.reporter();

  Found found = find_attempts(project, reporter, run, wanted, [](const Attempt&) { return false; });
  if (found.jobs == 0) check_wanted(reporter, run, wanted);
  if (found.attempts.empty() && !(follow && found.more_to_come)) {
    if (wanted.attempt) throw usage_error("there is no attempt {} of that job", *wanted.attempt);
    say(found.reused_from
            ? fmt::format("that was reused; the log is with run {}", *found.reused_from)
            : "no such job has started");
  }
  std::set<std::string> told;
  leave_out_unreachable(project, run, found.attempts, told);
  if (project.json()) {
    print_as_json(project, run, found.attempts);
    return Exit::ok;
  }

  LogPrinter printer{found.jobs > 1 || (found.items_unknown && !wanted.item)};
  while (true) {
    for (const Attempt& attempt : found.attempts)
      printer.print_news(project.job_store(run, attempt), attempt);
    if (!follow || !flush_output()) return Exit::ok;
    if (!found.more_to_come) {
      if (!run.ended && !run.leader_alive)
        say(fmt::format("run {} has no leader, so its jobs are not followed further", run.id));
      return Exit::ok;
    }
    std::this_thread::sleep_for(kFollowInterval);
    const bool changed = project.ledger().changed_by_others();
    run = await_run(project, run.id, {});
    if (changed || !run.leader_alive) {
      found = find_attempts(project, reporter, run, wanted,
                            [&](const Attempt& attempt) { return printer.begun(attempt); });
      leave_out_unreachable(project, run, found.attempts, told);
    }
  }
}

}  // namespace holdfast::verbs
