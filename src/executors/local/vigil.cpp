#include "executors/local/vigil.h"

#include <bit>
#include <csignal>

#include "base/host.h"
#include "worker/channel.h"

namespace holdfast {
namespace {

// A search that finds nothing has read all of /proc.
constexpr Duration kSearchInterval = 1s;

}  // namespace

Vigil::Vigil(const Ticket& ticket, std::string owner)
    : mark_(mark_of(ticket.token)),
      owner_(std::move(owner)),
      issued_this_boot_(ticket.site == boot_id()),
      overdue_(ticket.overdue) {}

std::optional<News> Vigil::look(const Presence& presence) {
  News found = find_out(presence);
  if (std::holds_alternative<news::Ended>(found)) return found;
  const auto* running = std::get_if<news::Running>(&found);
  const std::string said = running != nullptr ? running->note : std::get<news::Unknown>(found).why;
  if (std::exchange(last_said_, said) == said) return std::nullopt;
  return found;
}

News Vigil::find_out(const Presence& presence) {
  const auto lost = [&](std::string why) {
    return news::Ended{owner_, Failure{Reason::lost, std::move(why)}, !issued_this_boot_};
  };
  const auto worker = ProcessId::parse(owner_);
  if (!worker) {
    // Nothing queues on this executor, so with no claim there is nothing to wait for, unless a
    // worker is about to make one, or the claim was deleted from under a job.
    if (!presence.present(mark_)) return lost("its worker died");
    if (steady_now() < next_search_ || !has_orphans()) {
      if (steady_now() >= next_search_) next_search_ = steady_now() + kSearchInterval;
      return news::Unknown{"its worker to reach the job store", true};
    }
    stop_orphans();
    return news::Running{"its processes to end; the job store shows no claim for them"};
  }
  if (worker->boot != boot_id()) {
    if (worker->host != host_name() && on_network_file_system(presence.path())) {
      return news::Unknown{word_from(worker->host)};
    }
    return lost("the machine restarted");
  }
  if (worker->running_here() && presence.present(mark_)) {
    if (stopping_) signal_worker(*worker, mark_);
    return news::Running{};
  }
  if (has_orphans()) {
    stop_orphans();
    return news::Running{"its processes to end; their worker died"};
  }
  if (presence.present(mark_)) return news::Running{"processes that cannot be seen from here"};
  if (timed_out_) return news::Ended{owner_, Failure{Reason::timeout, "it ran out of time"}};
  return lost("its worker died");
}

bool Vigil::has_orphans() {
  std::erase_if(orphans_, [&](pid_t pid) {
    const auto status = process_status(pid);
    return !status || status->zombie || mark_on(pid) != mark_;
  });
  if (orphans_.empty()) orphans_ = find_marked(mark_);
  return !orphans_.empty();
}

void Vigil::stop_orphans() {
  timed_out_ = timed_out_ || (!stopping_ && overdue_ && wall_now() >= *overdue_);
  const Instant now = steady_now();
  if ((stopping_ || timed_out_) && now >= termination_.deadline()) {
    termination_.press(with_descendants(find_marked(mark_)), now);
  }
}

void signal_worker(const ProcessId& worker, Mark mark) {
  if (worker.running_here()) sigqueue(worker.pid, stop_signal(), std::bit_cast<sigval>(mark));
}

}  // namespace holdfast
