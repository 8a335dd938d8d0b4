#include "cli/screen.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/message.h"

namespace holdfast {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

winsize window() {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

}  // namespace

Screen::Screen()
    : live_(isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb"),
      colour_(live_ && variable("NO_COLOR").empty()) {}

std::size_t Screen::columns() const { return live_ ? window().ws_col : 0; }
std::size_t Screen::rows() const { return live_ ? window().ws_row : 0; }

std::string Screen::tint(std::string_view text, Tone tone) const {
  if (!colour_ || tone == Tone::plain) return std::string{text};
  return fmt::format("\033[3{}m{}\033[0m", static_cast<char>(tone), text);
}

void Screen::write_line(std::string_view text) {
  write_to_stderr(fmt::format("{}{}\n{}", erase_block(), text, draw_block()));
}

void Screen::show(Strings block) {
  const std::string erased = erase_block();
  block_ = std::move(block);
  write_to_stderr(erased + draw_block());
}

std::string Screen::erase_block() const {
  return block_.empty() ? "" : fmt::format("\r\033[{}A\033[J", block_.size());
}

// Wrapping is turned off meanwhile, so that each line takes one row however long it is.
std::string Screen::draw_block() const {
  return block_.empty() ? "" : fmt::format("\033[?7l{}\n\033[?7h", join(block_, "\n"));
}

}  // namespace holdfast
