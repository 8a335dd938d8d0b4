#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/files.h"
#include "ports/records.h"

// How a leader talks to its local worker. Nothing that matters depends on it: the job store has it
// all, and the worker goes on when the leader's end closes.
namespace holdfast {

inline constexpr int kChannelFd = 3;
// Stops the attempt whose mark is the signal's value. Any leader can send it, not only the first.
inline int stop_signal() { return SIGRTMIN; }

// Leader to worker: start this attempt.
struct Order {
  std::string store;
  Token token;
};

// Worker to leader: it is done with this attempt or, if `trouble` is set, cannot use the store.
struct Notice {
  Token token;
  std::string trouble;
  int cause = 0;
};

class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> pair();

  // Blocks while the worker is behind. `lock_file` travels with it unless it is negative.
  void send(const Order& order, int lock_file) const;
  // False if the leader is behind; try again when fd() is writable.
  [[nodiscard]] bool try_send(const Notice& notice) const;

  // These do not block.
  std::optional<std::pair<Order, Fd>> receive_order();
  std::optional<Notice> receive_notice();

  // Whether a receive has found the other end gone.
  [[nodiscard]] bool closed() const { return !socket_; }
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  std::optional<std::pair<std::string, Fd>> receive();

  Fd socket_;
};

}  // namespace holdfast
