#include "base/events.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"

namespace holdfast {

Signals::Signals(const std::vector<int>& numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, &blocked_before_);
  fd_ = Fd{signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)};
  if (!fd_) throw os_error("listen for", "signals");
}

Signals::~Signals() {
  // Those that came too late to be acted on must not kill the process now.
  while (take()) {
  }
  pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
}

std::optional<Signal> Signals::take() {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return Signal{static_cast<int>(info.ssi_signo), static_cast<std::int64_t>(info.ssi_ptr)};
}

void wait_for(std::span<pollfd> sources, Instant deadline) {
  const Instant now = steady_now();
  const Duration left = std::max(deadline, now) - now;
  const timespec timeout{.tv_sec = left / 1s, .tv_nsec = left % 1s / 1ns};
  if (ppoll(sources.data(), sources.size(), deadline == kNever ? nullptr : &timeout, nullptr) < 0 &&
      errno != EINTR) {
    throw os_error("wait for", "events");
  }
}

bool told_to_stop() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

}  // namespace holdfast
