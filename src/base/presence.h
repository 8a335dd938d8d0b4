#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

namespace holdfast {

// Tells who is alive, by kernel locks on the bytes of one empty file. The kernel drops a lock with
// the last descriptor that holds it, so the answer is right after any crash, and across containers.
class Presence {
 public:
  explicit Presence(std::string path);

  // `id` is present for as long as the result, or a copy that a child inherited, stays open.
  [[nodiscard]] Fd announce(std::int64_t id) const;
  // The same for one holder at a time: an empty Fd if `id` is present already.
  [[nodiscard]] Fd announce_alone(std::int64_t id) const;
  [[nodiscard]] bool present(std::int64_t id) const;
  // Whether the file has been deleted, and with it whoever might ask.
  [[nodiscard]] bool deleted() const;
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  [[nodiscard]] Fd lock(std::int64_t id, short type) const;

  std::string path_;
  Fd probe_;
};

}  // namespace holdfast
