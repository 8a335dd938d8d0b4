#include "worker/channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/fields.h"

namespace holdfast {
namespace {

constexpr std::size_t kLongestMessage = 16384;

struct Envelope {
  explicit Envelope(char* data, std::size_t size) : bytes{data, size} {}

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &bytes,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

Fields fields_of(const std::string& bytes) {
  auto fields = Fields::parse(bytes);
  if (!fields) throw broken_error("the local worker and its leader do not understand each other");
  return std::move(*fields);
}

}  // namespace

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw os_error("open", "a socket to the local worker");
  }
  return {Channel{Fd{ends[0]}}, Channel{Fd{ends[1]}}};
}

void Channel::send(const Order& order, int lock_file) const {
  std::string bytes = FieldWriter{}.add("store", order.store).add("token", order.token).finish();
  Envelope envelope{bytes.data(), bytes.size()};
  if (lock_file < 0) {
    envelope.header.msg_controllen = 0;
  } else {
    cmsghdr* attached = CMSG_FIRSTHDR(&envelope.header);
    attached->cmsg_level = SOL_SOCKET;
    attached->cmsg_type = SCM_RIGHTS;
    attached->cmsg_len = CMSG_LEN(sizeof lock_file);
    std::memcpy(CMSG_DATA(attached), &lock_file, sizeof lock_file);
  }
  // If the worker has died, the next receive says so.
  if (sendmsg(fd(), &envelope.header, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET) {
    throw os_error("write to", "the local worker");
  }
}

bool Channel::try_send(const Notice& notice) const {
  FieldWriter out;
  out.add("token", notice.token).add("trouble", notice.trouble).add("cause", notice.cause);
  const std::string bytes = out.finish();
  return ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0 ||
         errno != EAGAIN;
}

std::optional<std::pair<std::string, Fd>> Channel::receive() {
  if (closed()) return std::nullopt;
  std::array<char, kLongestMessage> buffer;
  Envelope envelope{buffer.data(), buffer.size()};
  const ssize_t size = recvmsg(fd(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size <= 0) {
    if (size == 0 || errno != EAGAIN) socket_ = Fd{};
    return std::nullopt;
  }
  int attached = -1;
  if (const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header)) {
    std::memcpy(&attached, CMSG_DATA(control), sizeof attached);
  }
  return std::pair{std::string{buffer.data(), static_cast<std::size_t>(size)}, Fd{attached}};
}

std::optional<std::pair<Order, Fd>> Channel::receive_order() {
  auto message = receive();
  if (!message) return std::nullopt;
  const Fields fields = fields_of(message->first);
  return std::pair{Order{fields.text("store"), fields.text("token")}, std::move(message->second)};
}

std::optional<Notice> Channel::receive_notice() {
  const auto message = receive();
  if (!message) return std::nullopt;
  const Fields fields = fields_of(message->first);
  return Notice{fields.text("token"), fields.text("trouble"),
                static_cast<int>(fields.number("cause").value_or(0))};
}

}  // namespace holdfast
