#include "ledger/sqlite/doorbell.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include "base/error.h"

namespace holdfast {

Fd Doorbell::reach() const {
  // This fails when nobody listens, which is fine.
  return Fd{open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
}

void Doorbell::ring(const Fd& reached) {
  if (reached) std::ignore = write(reached.get(), "", 1);
}

void Doorbell::listen() {
  if (!listener_ && mkfifo(path_.c_str(), kPrivateFile) != 0 && errno != EEXIST) {
    throw os_error("make", path_);
  }
  // Only a new descriptor forgets that a writer hung up.
  listener_ = open_file(path_, O_RDONLY | O_NONBLOCK);
  std::array<char, 4096> rings;
  while (read(listener_.get(), rings.data(), rings.size()) > 0) {
  }
}

}  // namespace holdfast
