#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace holdfast {

// Names one process for ever: a pid alone gets reused.
struct ProcessId {
  std::string host;
  std::string boot;
  pid_t pid = 0;
  std::int64_t start_ticks = 0;

  static const ProcessId& self();
  static std::optional<ProcessId> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  // False too for a process that this one cannot see: in another container, or on another host.
  [[nodiscard]] bool running_here() const;
};

struct ProcessStatus {
  pid_t pid = 0;
  std::string name;
  bool zombie = false;
  pid_t group = 0;
  pid_t session = 0;
  std::int64_t start_ticks = 0;
};

// Nothing if the process is gone.
std::optional<ProcessStatus> process_status(pid_t pid);
// A file of /proc/<pid>; empty if the process is gone or hidden.
std::string read_process_file(pid_t pid, std::string_view name);
// The children of this process, which must have one thread. Zombies count.
std::vector<pid_t> own_children();
std::vector<pid_t> children_of(pid_t pid);
std::vector<pid_t> all_processes();
// The paths that a process has open for writing.
Strings files_written_by(pid_t pid);

struct Spawn {
  // Looked up in this process's PATH.
  std::string program;
  Strings arguments;
  std::string directory;
  // (ours, the child's), applied in order. Standard streams that are not named are /dev/null.
  std::vector<std::pair<int, int>> descriptors;
  // NAME=VALUE, over our own.
  Strings variables;
};

// Starts a program in a session of its own, with our environment and default signal handling.
// Throws an Error whose cause says why it could not.
pid_t spawn(const Spawn& request);

}  // namespace holdfast
