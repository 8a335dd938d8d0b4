#pragma once

#include <poll.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/files.h"
#include "base/time.h"

// What an event loop waits on.
namespace holdfast {

struct Signal {
  int number = 0;
  // What sigqueue sent with it.
  std::int64_t value = 0;
};

// Turns signals into something to read, for as long as it lives.
class Signals {
 public:
  explicit Signals(const std::vector<int>& numbers);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  [[nodiscard]] int fd() const { return fd_.get(); }
  // Does not block.
  std::optional<Signal> take();

 private:
  Fd fd_;
  sigset_t blocked_before_{};
};

// Sleeps until one of `sources` is ready, or until `deadline`. Negative descriptors are left out.
void wait_for(std::span<pollfd> sources, Instant deadline);

// Whether an INT or a TERM is waiting to be taken from some Signals.
bool told_to_stop();

}  // namespace holdfast
