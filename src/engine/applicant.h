#pragma once

#include <optional>
#include <variant>

#include "engine/admission.h"
#include "engine/draft.h"
#include "engine/engine.h"

namespace holdfast {

// Gets one run, new or resumed, its locks and into the engine. Dead leaders in its way are
// collected first.
class Applicant final : public RunSource {
 public:
  struct Pending {};
  // The engine has the run, or it was cancelled while it waited.
  struct Entered {
    RunId run = 0;
  };
  // Its run, or the one that its key names, is not for this process to start.
  struct Taken {
    RunId run = 0;
  };
  // Blocked means that it gave up, and left the ledger as it found it.
  using State = std::variant<Pending, Entered, Taken, Blocked>;

  struct Terms {
    // How long to wait in line for locks.
    Duration patience{};
    // Whether a run that has ended may be resumed.
    bool reopen_ended = true;
    // The run was this process's, and goes on as it stands.
    bool retake = false;
  };

  // A draft with an id resumes that run. `blueprint` must outlive this.
  Applicant(const Services& services, const Blueprint& blueprint, Draft draft, Terms terms);

  void tend(Engine& engine) override;
  [[nodiscard]] Instant next_event() const override;

  // Stops waiting. Only while it is pending.
  void give_up(Blocked blocked = {});

  [[nodiscard]] const State& state() const { return state_; }
  // 0 while the ledger does not have the run.
  [[nodiscard]] RunId run() const { return draft_.run.id; }

 private:
  // The run as it would be written now; nothing if that has settled the state.
  std::optional<Run> current(Engine& engine);
  std::optional<Run> retaken(Engine& engine, const Run& latest);
  [[nodiscard]] bool still_ours(const Run& latest) const;
  void enter(Engine& engine, Admitted admitted);
  void wait_in_line(Run run, const Blocked& blocked);

  Services services_;
  const Blueprint& blueprint_;
  Draft draft_;
  Terms terms_;
  bool resuming_;
  Instant deadline_;
  Instant next_try_;
  State state_;
  bool in_line_ = false;
  // A resumed run, as it was before it got in line.
  std::optional<Run> before_;
  bool collecting_ = false;
  std::string last_excuse_;
};

}  // namespace holdfast
