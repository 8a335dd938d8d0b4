#include "base/presence.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"

namespace holdfast {
namespace {

struct flock byte_at(std::int64_t offset, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

}  // namespace

Presence::Presence(std::string path)
    : path_(std::move(path)), probe_(open_file(path_, O_RDONLY | O_CREAT)) {}

Fd Presence::announce(std::int64_t id) const {
  Fd held = lock(id, F_RDLCK);
  ensure(static_cast<bool>(held));
  return held;
}

Fd Presence::announce_alone(std::int64_t id) const { return lock(id, F_WRLCK); }

Fd Presence::lock(std::int64_t id, short type) const {
  Fd fd = open_file(path_, type == F_WRLCK ? O_RDWR : O_RDONLY);
  auto range = byte_at(id, type);
  if (fcntl(fd.get(), F_OFD_SETLK, &range) == 0) return fd;
  if (errno == EAGAIN) return {};
  throw os_error("lock", path_);
}

bool Presence::present(std::int64_t id) const {
  auto range = byte_at(id, F_WRLCK);
  if (fcntl(probe_.get(), F_OFD_GETLK, &range) != 0) throw os_error("test a lock on", path_);
  return range.l_type != F_UNLCK;
}

bool Presence::deleted() const {
  struct stat status{};
  return fstat(probe_.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace holdfast
