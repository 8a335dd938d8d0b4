#include "worker/worker.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <list>
#include <unordered_map>

#include "base/events.h"
#include "base/host.h"
#include "worker/channel.h"
#include "worker/execution.h"

namespace holdfast {
namespace {

constexpr std::size_t kDescriptorsPerJob = 3;

class Worker {
 public:
  Worker(const std::string& presence_path, Channel& channel)
      : presence_(presence_path), channel_(channel) {}

  void run() {
    while (!channel_.closed() || !executions_.empty()) {
      const short writable = outbox_.empty() ? 0 : POLLOUT;
      std::array<pollfd, 2> sources{
          {{signals_.fd(), POLLIN}, {channel_.fd(), static_cast<short>(POLLIN | writable)}}};
      wait_for(sources, deadline());
      if (sources[0].revents != 0) take_signals();
      supervise();
      // One order a turn, so that a burst of them delays no receipt.
      if (sources[1].revents != 0) take_order();
    }
  }

 private:
  using Strays = std::unordered_map<const Execution*, std::vector<pid_t>>;

  [[nodiscard]] Instant deadline() const {
    Instant first = kNever;
    for (const Execution& execution : executions_) first = std::min(first, execution.deadline());
    return first;
  }

  void take_signals() {
    while (const auto signal = signals_.take()) {
      for (Execution& execution : executions_) {
        const bool named = signal->number == stop_signal() && signal->value == execution.mark();
        if (named || signal->number == SIGTERM) execution.stop(Stop::request);
      }
    }
    int status = 0;
    rusage usage{};
    for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
      if (Execution* execution = running_as(pid)) execution->reaped(status, usage);
    }
  }

  void take_order() {
    auto received = channel_.receive_order();
    if (!received) return;
    auto& [order, lock_file] = *received;
    try {
      allow_descriptors(kDescriptorsPerJob * (executions_.size() + 1));
      DirectoryStore& store = stores_.try_emplace(order.store, order.store).first->second;
      Execution execution{store, order.token, std::move(lock_file), presence_};
      if (execution.start()) {
        executions_.push_back(std::move(execution));
      } else {
        tell({order.token});
      }
    } catch (const Error& error) {
      tell({order.token, error.what(), error.cause()});
    }
  }

  void supervise() {
    const Instant now = steady_now();
    const auto due = [&](const Execution& e) { return !e.running() || now >= e.deadline(); };
    if (std::ranges::any_of(executions_, due)) {
      Strays strays = find_strays();
      executions_.remove_if([&](Execution& execution) {
        return due(execution) && advance(execution, strays[&execution], now);
      });
    }
    while (!outbox_.empty() && channel_.try_send(outbox_.front())) outbox_.pop_front();
  }

  // True if there is nothing more to do for it.
  bool advance(Execution& execution, const std::vector<pid_t>& strays, Instant now) {
    try {
      if (!execution.supervise(strays, now)) return false;
      // A live leader puts the verdict on disk. With none, the receipt is the only record.
      execution.deliver(channel_.closed());
      tell({execution.token()});
      return true;
    } catch (const Error& error) {
      if (execution.retry_later(now)) tell({execution.token(), error.what(), error.cause()});
      return presence_.deleted();
    }
  }

  void tell(Notice notice) {
    if (!outbox_.empty() || !channel_.try_send(notice)) outbox_.push_back(std::move(notice));
  }

  Execution* running_as(pid_t pid) {
    const auto found = std::ranges::find_if(
        executions_, [&](const Execution& e) { return e.running() && e.pid() == pid; });
    return found == executions_.end() ? nullptr : &*found;
  }

  // This process is a subreaper, so whatever a job leaves behind hangs from one of its children.
  Strays find_strays() {
    Strays strays;
    for (const pid_t pid : own_children()) {
      if (running_as(pid) != nullptr) continue;
      if (const Execution* owner = owner_of(pid)) {
        strays[owner].push_back(pid);
        continue;
      }
      // It has shed both its mark and its session. It goes with the last job that could own it.
      const auto running = std::ranges::count_if(executions_, &Execution::running);
      for (const Execution& execution : executions_) {
        if (running == (execution.running() ? 1 : 0)) strays[&execution].push_back(pid);
      }
    }
    return strays;
  }

  const Execution* owner_of(pid_t stray) {
    auto owner = std::ranges::find(executions_, mark_on(stray).value_or(0), &Execution::mark);
    if (owner == executions_.end()) {
      const auto status = process_status(stray);
      owner = std::ranges::find(executions_, status ? status->session : -1, &Execution::pid);
    }
    return owner == executions_.end() ? nullptr : &*owner;
  }

  Signals signals_{{SIGCHLD, SIGTERM, stop_signal()}};
  Presence presence_;
  Channel& channel_;
  std::unordered_map<std::string, DirectoryStore> stores_;
  std::list<Execution> executions_;
  std::deque<Notice> outbox_;
};

}  // namespace

void run_worker(const std::string& presence_path) {
  // What the leader inherited, such as cron's pipe, must not be kept open by jobs that outlive it.
  closefrom(kChannelFd + 1);
  fcntl(kChannelFd, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_NAME, "holdfast-worker");
  Channel channel{Fd{kChannelFd}};
  try {
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw os_error("become", "a subreaper");
    // Fail now, rather than after a job has run, on a kernel that cannot list children.
    own_children();
    Worker{presence_path, channel}.run();
  } catch (const Error& error) {
    std::ignore = channel.try_send({.trouble = error.what(), .cause = error.cause()});
    throw;
  }
}

}  // namespace holdfast
