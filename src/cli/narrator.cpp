#include "cli/narrator.h"

#include "report/describe.h"

namespace holdfast {
namespace {

constexpr int kMostLinesPerAction = 20;

std::string took(const Job& job) {
  return job.started && job.ended ? " in " + format_duration(*job.ended - *job.started) : "";
}

}  // namespace

void Narrator::run_started(const Run& run, bool again) {
  own_ = run.id;
  const std::string text =
      fmt::format("{}: {}", again || run.resumed ? "resumed" : "started", describe_request(run));
  tell(run.id, detailed(run.id) ? fmt::format("run {} {}", run.id, text) : text);
}

void Narrator::job_changed(const Job& job) {
  if (!job.wait.what.empty() && job.state != JobState::submitted &&
      job.state != JobState::verifying) {
    // One job speaks for all that wait for the same.
    std::pair said{job.key.action, job.wait.what};
    if (std::exchange(last_wait_, said) != said) {
      tell_of_job(job.key, "is waiting for " + describe(job.wait), Tone::warning);
    }
  } else if (job.state == JobState::running && detailed(job.key.run) && !screen_.live() &&
             started_actions_.insert(job.key.action).second) {
    tell(job.key.run, job.key.action + " started");
  }
}

void Narrator::attempt_ended(const Run& run, const Job& job, const Attempt& attempt) {
  if (job.failure) {
    std::string text = fmt::format("failed ({})", describe(*job.failure));
    if (job.state == JobState::waiting) {
      text += fmt::format(" on attempt {}; the next ", attempt.number);
      text += job.wait.until ? "is at " + format_clock(*job.wait.until) : "follows";
    }
    tell_of_job(job.key, text, job.state == JobState::failed ? Tone::bad : Tone::warning);
  } else if (job.state == JobState::cancelled) {
    tell_of_job(job.key, "was stopped", Tone::warning);
  } else if (detailed(run.id) && job.key.item.empty()) {
    tell(run.id, fmt::format("{} succeeded{}", job.key.action, took(job)), Tone::good);
  }
  for (const auto& warning : job.warnings) {
    tell_of_job(job.key, "warning: " + printable(warning), Tone::warning);
  }
}

void Narrator::action_ended(const Run& run, const Action& action, const Tally& tally) {
  if (!detailed(run.id)) return;
  const std::string jobs = count_of(tally.total, "job");
  if (tally.reused > 0 && tally.reused == tally.total) {
    tell(run.id, fmt::format("{} reused{}", action.name, action.for_each ? ": " + jobs : ""),
         Tone::good);
  } else if (tally.failed == 0) {
    const std::string reused =
        tally.reused > 0 ? fmt::format(", {} of them reused", tally.reused) : "";
    tell(run.id, fmt::format("{} succeeded: {}{}", action.name, jobs, reused), Tone::good);
  } else {
    tell(run.id, fmt::format("{}: {} of {} failed", action.name, tally.failed, jobs), Tone::bad);
  }
}

void Narrator::run_left(const Run& run) {
  const bool failed = run.stored_state == RunState::failed;
  any_run_failed_ = any_run_failed_ || failed;
  lines_told_.erase(lines_told_.lower_bound({run.id, ""}),
                    lines_told_.lower_bound({run.id + 1, ""}));
  if (detailed(run.id)) return;
  if (failed && style_ == Style::failed_runs) {
    screen_.write_line(fmt::format("{} run {}: failed", format_clock(wall_now()), run.id));
  } else if (run.ended) {
    tell(run.id, name_of(run.stored_state), failed ? Tone::bad : Tone::plain);
  } else {
    tell(run.id, "its leader is gone and its jobs have ended, so its locks are released");
  }
}

void Narrator::notice(RunId run, const std::string& text) {
  // Before a foreground run has started, any notice is about it.
  tell(style_ == Style::actions && own_ == 0 ? 0 : run, text, Tone::warning);
}

void Narrator::tell_of_job(const JobKey& job, const std::string& text, Tone tone) {
  const int told = ++lines_told_[{job.run, job.action}];
  if (told <= kMostLinesPerAction) {
    tell(job.run, fmt::format("{} {}", job_label(job), text), tone);
  } else if (told == kMostLinesPerAction + 1) {
    tell(job.run, fmt::format("{}: for the rest, see `holdfast status {}`", job.action, job.run));
  }
}

void Narrator::tell(RunId run, const std::string& text, Tone tone) {
  if (style_ == Style::silent || style_ == Style::failed_runs) return;
  const std::string subject = detailed(run) || run == 0 ? "" : fmt::format("run {}: ", run);
  screen_.write_line(
      fmt::format("{} {}{}", format_clock(wall_now()), subject, screen_.tint(text, tone)));
}

}  // namespace holdfast
