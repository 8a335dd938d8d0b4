#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace holdfast {

enum class Tone : char { plain = 0, good = '2', bad = '1', warning = '3' };

// Standard error. On a terminal it keeps a block of lines at the bottom, below the lines that
// scroll.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { show({}); }

  [[nodiscard]] bool live() const { return live_; }
  [[nodiscard]] std::size_t columns() const;
  [[nodiscard]] std::size_t rows() const;
  // In colour, unless this is no terminal or NO_COLOR is set.
  [[nodiscard]] std::string tint(std::string_view text, Tone tone) const;

  void write_line(std::string_view text);
  // Replaces the block.
  void show(Strings block);

 private:
  [[nodiscard]] std::string erase_block() const;
  [[nodiscard]] std::string draw_block() const;

  bool live_;
  bool colour_;
  Strings block_;
};

}  // namespace holdfast
