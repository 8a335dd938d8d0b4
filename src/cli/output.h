#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

// Standard output, where results go.
namespace holdfast {

void print(std::string_view bytes);
void print_line(std::string_view text);
// Throws if any output was lost. False if nobody reads it any more, as after `| head`.
bool flush_output();

// Columns as wide as their widest cell.
void print_table(const std::vector<Strings>& rows);

// Prints a JSON array one element at a time, each on its own line.
class JsonArray {
 public:
  JsonArray() { print("["); }
  void add(std::string_view element);
  // `rest` is what closes any object that the array stands in.
  void close(std::string_view rest = "") const;

 private:
  bool empty_ = true;
};

}  // namespace holdfast
