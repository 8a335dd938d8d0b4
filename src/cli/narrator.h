#pragma once

#include <map>
#include <set>
#include <string>

#include "cli/screen.h"
#include "engine/services.h"

namespace holdfast {

// Tells what the engine does, a line at a time. Its length grows with a run's actions and mishaps,
// not with its jobs, so it suits a cron mail.
class Narrator final : public Observer {
 public:
  enum class Style : std::uint8_t {
    silent,
    // One run in the foreground: each action.
    actions,
    // Many runs: each run, and whatever goes wrong.
    runs,
    failed_runs,
  };

  Narrator(Screen& screen, Style style) : screen_(screen), style_(style) {}

  void run_started(const Run& run, bool again) override;
  void job_changed(const Job& job) override;
  void attempt_ended(const Run& run, const Job& job, const Attempt& attempt) override;
  void action_ended(const Run& run, const Action& action, const Tally& tally) override;
  void run_left(const Run& run) override;
  void notice(RunId run, const std::string& text) override;

  [[nodiscard]] bool any_run_failed() const { return any_run_failed_; }

 private:
  [[nodiscard]] bool detailed(RunId run) const { return style_ == Style::actions && run == own_; }
  // The first few lines about each action's jobs are told, and the rest left to `status`.
  void tell_of_job(const JobKey& job, const std::string& text, Tone tone);
  void tell(RunId run, const std::string& text, Tone tone = Tone::plain);

  Screen& screen_;
  Style style_;
  std::pair<std::string, std::string> last_wait_;
  RunId own_ = 0;
  std::set<std::string> started_actions_;
  std::map<std::pair<RunId, std::string>, int> lines_told_;
  bool any_run_failed_ = false;
};

}  // namespace holdfast
