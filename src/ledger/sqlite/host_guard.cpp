#include "ledger/sqlite/host_guard.h"

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/process.h"

namespace holdfast {

HostGuard::HostGuard(const std::string& state_directory) {
  if (!on_network_file_system(state_directory)) return;
  const std::string directory = state_directory + "/hosts";
  make_directories(directory, kPrivateDirectory);
  own_file_ = path_from(directory, ProcessId::self().text());
  write_file(own_file_, "");

  for (const auto& name : list_directory(directory)) {
    const auto user = ProcessId::parse(name);
    if (!user) continue;
    const std::string file = path_from(directory, name);
    if (user->host != host_name()) {
      remove_file(own_file_);
      throw broken_error(
          "{0} is on a network file system and in use on {1} (pid {2}); it serves one host at a "
          "time. Run this command on {1}, or, if {1} is down, delete {3}",
          state_directory, user->host, user->pid, file);
    }
    if (!user->running_here()) remove_file(file);
  }
}

HostGuard::~HostGuard() {
  if (!own_file_.empty()) unlink(own_file_.c_str());
}

}  // namespace holdfast
