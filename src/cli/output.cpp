#include "cli/output.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"

namespace holdfast {
namespace {

// The errno of the first write that failed.
int& lost_output() {
  static int cause = 0;
  return cause;
}

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0U) != 0x80U; }));
}

}  // namespace

void print(std::string_view bytes) {
  if (lost_output() == 0 && std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) {
    lost_output() = errno;
  }
}

void print_line(std::string_view text) {
  print(text);
  print("\n");
}

bool flush_output() {
  if (lost_output() == 0 && std::fflush(stdout) != 0) lost_output() = errno;
  if (lost_output() != 0 && lost_output() != EPIPE) {
    throw os_error("write to", "standard output", lost_output());
  }
  return lost_output() == 0;
}

void print_table(const std::vector<Strings>& rows) {
  constexpr std::size_t kWidestPadded = 60;
  std::vector<std::size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(width_of(row[i]), kWidestPadded));
    }
  }
  for (const Strings& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line.append(row[i]).append(widths[i] + 2 - std::min(widths[i], width_of(row[i])), ' ');
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

void JsonArray::add(std::string_view element) {
  print(std::exchange(empty_, false) ? "\n  " : ",\n  ");
  print(element);
}

void JsonArray::close(std::string_view rest) const {
  print(empty_ ? "]" : "\n]");
  print_line(rest);
}

}  // namespace holdfast
