#include "cli/leadership.h"

#include "base/host.h"
#include "cli/cloud.h"

namespace holdfast {
namespace {

LaneLimits limits_from(const Settings& settings, std::optional<int> slots) {
  const LaneLimits defaults;
  return {.slots = slots.value_or(core_count()),
          .job_store_timeout =
              settings.duration("job-store-timeout").value_or(defaults.job_store_timeout),
          .requeue_delay = settings.duration("requeue-delay").value_or(defaults.requeue_delay)};
}

}  // namespace

Leadership::Leadership(Project& project, Observer& observer, std::optional<int> slots)
    : project_(project),
      ledger_(project.ledger()),
      machine_(project),
      lock_files_(project.lock_directory()),
      local_(presence_path(project.state_directory())),
      services_{machine_, ledger_, lock_files_, observer},
      engine_(services_, local_, limits_from(project.settings(), slots)) {}

Leadership::Wakeup Leadership::sleep(Instant deadline, Signals& signals,
                                     const std::vector<int>& others) {
  const bool rung = ledger_.answer_doorbell(false);
  std::vector<pollfd> sources{
      {signals.fd(), POLLIN}, {ledger_.doorbell(), POLLIN}, {local_.fd(), POLLIN}};
  for (const int fd : others) sources.push_back({fd, POLLIN});
  project_.cloud().network.wait(sources, rung ? Instant{} : deadline);
  if (sources[0].revents != 0 && signals.take()) return {.signal = true};
  return {.doorbell = (sources[1].revents != 0 && ledger_.answer_doorbell(true)) || rung};
}

}  // namespace holdfast
