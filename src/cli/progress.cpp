#include "cli/progress.h"

#include <algorithm>

#include "report/describe.h"

namespace holdfast {
namespace {

constexpr Duration kFrame = 100ms;
constexpr std::size_t kMostJobsShown = 8;

std::string repeated(std::string_view text, std::size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

std::string whole_seconds(Duration duration) {
  return duration < 1s ? "0s" : format_duration(std::chrono::floor<std::chrono::seconds>(duration));
}

std::string job_line(const Job& job) {
  const bool running = job.state == JobState::running && job.started;
  std::string line = fmt::format(
      "  {:>7}  {}", running ? whole_seconds(wall_now() - *job.started) : "", job_label(job.key));
  if (job.attempts > 1) line += fmt::format(" (attempt {})", job.attempts);
  if (!job.wait.what.empty()) line += ", waiting for " + describe(job.wait);
  return line;
}

}  // namespace

Instant Progress::update(const LedRun& run) {
  if (!screen_.live()) return kNever;
  const Instant now = steady_now();
  if (now < next_draw_) return next_draw_;
  if (!began_) {
    began_ = now;
    done_at_start_ = run.tally().done() - run.tally().reused;
  }
  Strings block{headline(run, now)};
  const auto jobs = run.running();
  const std::size_t shown = std::min({jobs.size(), kMostJobsShown, screen_.rows() / 2});
  for (std::size_t i = 0; i < shown; ++i) block.push_back(job_line(*jobs[i]));
  if (shown < jobs.size())
    block.push_back(fmt::format("{:11}and {} more", "", jobs.size() - shown));
  screen_.show(std::move(block));
  return next_draw_ = now + kFrame;
}

std::string Progress::headline(const LedRun& run, Instant now) const {
  const Tally tally = run.tally();
  const std::size_t done = tally.done();
  const std::size_t width = std::clamp<std::size_t>(screen_.columns() / 4, 5, 30);
  const std::size_t filled = std::min(width, width * done / std::max<std::size_t>(tally.total, 1));
  std::string line =
      fmt::format("{}{} {}/{} done, {} running",
                  screen_.tint(repeated("█", filled), tally.failed > 0 ? Tone::bad : Tone::good),
                  repeated("░", width - filled), done, tally.total, run.running().size());
  if (tally.failed > 0)
    line += ", " + screen_.tint(fmt::format("{} failed", tally.failed), Tone::bad);

  const Duration elapsed = now - began_.value_or(now);
  line += ", " + whole_seconds(elapsed);
  if (run.record().stored_state == RunState::cancelling) return line + ", cancelling";
  const std::size_t ran = done - tally.reused;
  if (ran > done_at_start_ && done < tally.total && elapsed >= 1s) {
    const double jobs_to_go = static_cast<double>(tally.total - done);
    const auto left = elapsed * (jobs_to_go / static_cast<double>(ran - done_at_start_));
    line += fmt::format(", about {} left", whole_seconds(std::chrono::ceil<Duration>(left) + 1s));
  }
  return line;
}

}  // namespace holdfast
