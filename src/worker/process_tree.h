#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/process.h"
#include "base/time.h"
#include "ports/records.h"

// Finding and stopping the processes of an attempt.
//
// Each carries the attempt's mark as its soft RLIMIT_LOCKS, which Linux no longer enforces. Unlike
// a session, an environment or a descriptor, a limit survives setsid, `env -i` and closing every
// file, and a child has it from the moment it exists.
namespace holdfast {

using Mark = std::int64_t;

inline constexpr Duration kStopGrace = 10s;

// Also the id under which the attempt is announced in the state directory's Presence.
Mark mark_of(const Token& token);
std::optional<Mark> mark_on(pid_t pid);
pid_t spawn_marked(const Spawn& request, Mark mark);

// Searches the whole machine. Zombies are left out.
std::vector<pid_t> find_marked(Mark mark);
std::vector<pid_t> with_descendants(std::vector<pid_t> roots);

// TERM once, and after kStopGrace, KILL until nothing is left.
class Termination {
 public:
  // When press() is next due.
  [[nodiscard]] Instant deadline() const { return deadline_; }
  void press(const std::vector<pid_t>& processes, Instant now);

 private:
  bool warned_ = false;
  Instant deadline_;
};

}  // namespace holdfast
