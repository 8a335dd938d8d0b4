#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace holdfast {

// The program's exit codes.
enum class Exit : std::uint8_t {
  ok = 0,
  job_failed = 1,
  usage = 2,
  broken = 3,
  locked = 75,
  cancelled = 130,
};

// Ends the command. The message is complete, and is shown to the user as it is.
class Error : public std::runtime_error {
 public:
  Error(Exit exit, const std::string& message, int cause = 0)
      : std::runtime_error(message), exit_(exit), cause_(cause) {}

  [[nodiscard]] Exit exit() const { return exit_; }
  // The errno behind it, or 0.
  [[nodiscard]] int cause() const { return cause_; }
  [[nodiscard]] bool disk_full() const { return cause_ == ENOSPC || cause_ == EDQUOT; }
  // Whether the path itself is at fault, so that asking again would give the same.
  [[nodiscard]] bool bad_path() const {
    return cause_ == EACCES || cause_ == ELOOP || cause_ == ENAMETOOLONG;
  }

 private:
  Exit exit_;
  int cause_;
};

// The user asked for something wrong.
template <typename... Args>
[[nodiscard]] Error usage_error(fmt::format_string<Args...> format, Args&&... args) {
  return {Exit::usage, fmt::format(format, std::forward<Args>(args)...)};
}

// holdfast itself cannot go on.
template <typename... Args>
[[nodiscard]] Error broken_error(fmt::format_string<Args...> format, Args&&... args) {
  return {Exit::broken, fmt::format(format, std::forward<Args>(args)...)};
}

// "cannot <verb> <path>: <cause>".
[[nodiscard]] Error os_error(std::string_view verb, std::string_view path, int cause = errno);

// An assertion that stays on in release builds. Never for a user's input.
void ensure(bool condition, std::source_location where = std::source_location::current());

}  // namespace holdfast
