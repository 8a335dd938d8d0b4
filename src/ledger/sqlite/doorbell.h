#pragma once

#include <string>

#include "base/files.h"

namespace holdfast {

// How other processes wake `serve` after a commit: a FIFO that it listens on.
class Doorbell {
 public:
  explicit Doorbell(std::string path) : path_(std::move(path)) {}

  // Call before the commit. If this process dies before ring(), the listener wakes all the same.
  [[nodiscard]] Fd reach() const;
  static void ring(const Fd& reached);

  // Starts listening, and forgets the rings so far. Look for work after this call, not before.
  void listen();
  // Ready for poll() once it has rung; -1 before listen().
  [[nodiscard]] int fd() const { return listener_.get(); }

 private:
  std::string path_;
  Fd listener_;
};

}  // namespace holdfast
