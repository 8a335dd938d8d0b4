#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/presence.h"
#include "ports/executor.h"
#include "worker/process_tree.h"

namespace holdfast {

// Watches, from outside, a local attempt whose worker cannot report: it was an earlier leader's, or
// it died.
class Vigil {
 public:
  Vigil(const Ticket& ticket, std::string owner);

  // What there is to say that has not been said.
  std::optional<News> look(const Presence& presence);
  void stop() { stopping_ = true; }

 private:
  News find_out(const Presence& presence);
  // Whether any of its processes is alive, with its worker gone.
  bool has_orphans();
  void stop_orphans();

  Mark mark_;
  std::string owner_;
  bool issued_this_boot_;
  std::optional<Time> overdue_;
  bool stopping_ = false;
  bool timed_out_ = false;
  Termination termination_;
  std::vector<pid_t> orphans_;
  Instant next_search_;
  std::optional<std::string> last_said_;
};

// Asks a worker, if it is alive, to stop one of its jobs.
void signal_worker(const ProcessId& worker, Mark mark);

}  // namespace holdfast
