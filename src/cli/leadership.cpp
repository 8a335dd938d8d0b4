#include "cli/leadership.h"

#include <fcntl.h>

#include <array>

#include "base/host.h"
#include "pipeline/limits.h"

namespace holdfast {

Leadership::Leadership(Project& project, Observer& observer, std::optional<int> slots)
    : ledger_(project.ledger()),
      machine_(project),
      lock_files_(project.lock_directory()),
      local_(SqliteLedger::presence_path(project.state_directory())),
      services_{machine_, ledger_, lock_files_, observer},
      engine_(services_) {
  const Settings& settings = project.settings();
  const LaneLimits defaults;
  engine_.add_executor(
      std::string{kLocalExecutor}, local_,
      {.slots = slots.value_or(core_count()),
       .job_store_timeout =
           settings.duration("job-store-timeout").value_or(defaults.job_store_timeout),
       .requeue_delay = settings.duration("requeue-delay").value_or(defaults.requeue_delay)});
}

Leadership::Wakeup Leadership::sleep(Instant deadline, Signals& signals) {
  std::array<pollfd, 3> sources{
      {{signals.fd(), POLLIN}, {ledger_.doorbell().fd(), POLLIN}, {local_.fd(), POLLIN}}};
  wait_for(sources, deadline);
  return {.signal = sources[0].revents != 0 && signals.take(), .doorbell = sources[1].revents != 0};
}

std::uint64_t Leadership::RealMachine::random() { return random_bits(); }

Answer<std::optional<FileInfo>> Leadership::RealMachine::look_at(const std::string& path) {
  try {
    return file_info(path);
  } catch (const Error& error) {
    return Doubt{error.what(), error.cause()};
  }
}

std::string Leadership::RealMachine::read_lines(const std::string& path) {
  try {
    const auto info = file_info(path);
    if (!info) throw usage_error("there is no list of items at {}", path);
    // Reading a pipe could hold up every other job.
    if (!info->regular) throw usage_error("the list of items {} is not a regular file", path);
    return read_all(open_file(path, O_RDONLY).get(), path, kMaxItemFileBytes);
  } catch (const Error& error) {
    if (error.bad_path()) throw usage_error("{}", error.what());
    throw;
  }
}

JobStore& Leadership::RealMachine::job_store(const RunOptions& options) {
  const std::string path = project_.store_path(options);
  return stores_.try_emplace(path, path).first->second;
}

}  // namespace holdfast
