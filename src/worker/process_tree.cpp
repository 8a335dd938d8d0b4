#include "worker/process_tree.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <set>

namespace holdfast {
namespace {

constexpr Duration kKillInterval = 50ms;

// Gives this process a mark, for the children that it starts meanwhile to inherit.
class WornMark {
 public:
  explicit WornMark(Mark mark) {
    getrlimit(RLIMIT_LOCKS, &own_);
    const rlimit marked{static_cast<rlim_t>(mark), own_.rlim_max};
    setrlimit(RLIMIT_LOCKS, &marked);
  }
  WornMark(const WornMark&) = delete;
  WornMark& operator=(const WornMark&) = delete;
  ~WornMark() { setrlimit(RLIMIT_LOCKS, &own_); }

 private:
  rlimit own_{};
};

}  // namespace

Mark mark_of(const Token& token) { return stable_hash(token); }

std::optional<Mark> mark_on(pid_t pid) {
  constexpr std::string_view kLabel = "Max file locks";
  const std::string limits = read_process_file(pid, "limits");
  const std::size_t line = limits.find(kLabel);
  if (line == std::string::npos) return std::nullopt;
  std::string_view values = trim(std::string_view{limits}.substr(line + kLabel.size()));
  return parse_integer(take_until(values, ' '));
}

pid_t spawn_marked(const Spawn& request, Mark mark) {
  const WornMark worn{mark};
  return spawn(request);
}

std::vector<pid_t> find_marked(Mark mark) {
  std::vector<pid_t> found;
  std::set<pid_t> seen;
  // A process may fork and exit during a pass, so go on until a pass shows nobody new. A machine
  // that never stops forking gets a few passes.
  constexpr int kMostPasses = 4;
  for (int pass = 0, news = 1; news > 0 && pass < kMostPasses; ++pass) {
    news = 0;
    for (const pid_t pid : all_processes()) {
      if (!seen.insert(pid).second) continue;
      ++news;
      if (mark_on(pid) != mark) continue;
      if (const auto status = process_status(pid); status && !status->zombie) found.push_back(pid);
    }
  }
  return found;
}

std::vector<pid_t> with_descendants(std::vector<pid_t> roots) {
  for (std::size_t i = 0; i < roots.size(); ++i) {
    for (const pid_t child : children_of(roots[i])) roots.push_back(child);
  }
  return roots;
}

void Termination::press(const std::vector<pid_t>& processes, Instant now) {
  // Signalling whole groups also reaches what was forked since the list was made.
  std::set<pid_t> targets;
  for (const pid_t pid : processes) {
    if (const auto status = process_status(pid)) {
      targets.insert(status->group > 1 && status->group != getpgrp() ? -status->group : pid);
    }
  }
  for (const pid_t target : targets) {
    kill(target, warned_ ? SIGKILL : SIGTERM);
    kill(target, SIGCONT);
  }
  deadline_ = now + (warned_ ? kKillInterval : kStopGrace);
  warned_ = true;
}

}  // namespace holdfast
