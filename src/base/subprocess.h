#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "base/time.h"

namespace holdfast {

// A command that runs beside an event loop. Destroying it leaves the command running.
class Subprocess {
 public:
  struct Ending {
    // As a shell gives it: 127 if there is no such program. Nothing if it was killed from here.
    std::optional<int> status;
    std::string output;
    std::string errors;
  };

  // It does not get the variables whose names start with one of `hidden`. Throws an
  // Error if no process can be started.
  Subprocess(const Strings& words, std::string_view input, Instant deadline,
             const Strings& hidden = {});

  // Nothing while it runs. It is killed at its deadline. Never call this again once it has ended.
  std::optional<Ending> poll();
  Ending kill();
  // What it has written to standard error so far.
  [[nodiscard]] std::string errors() const;

  // Readable once it has ended.
  [[nodiscard]] int fd() const { return status_pipe_.get(); }
  [[nodiscard]] Instant deadline() const { return deadline_; }

 private:
  Ending collect();

  Instant deadline_;
  Fd output_;
  Fd errors_;
  Fd status_pipe_;
  std::string status_;
  pid_t pid_ = 0;
};

}  // namespace holdfast
