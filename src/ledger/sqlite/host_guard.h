#pragma once

#include <string>

namespace holdfast {

// Keeps a state directory on a network file system to one host at a time, since neither SQLite's
// shared memory nor kernel locks can be trusted to reach other hosts. It uses no lock itself: each
// process leaves a file with its name, and then looks for those of other hosts.
class HostGuard {
 public:
  // Throws if another host is using the directory. Does nothing on a local file system.
  explicit HostGuard(const std::string& state_directory);
  HostGuard(const HostGuard&) = delete;
  HostGuard& operator=(const HostGuard&) = delete;
  ~HostGuard();

 private:
  std::string own_file_;
};

}  // namespace holdfast
