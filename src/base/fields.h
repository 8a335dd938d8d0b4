#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

// The format of what leaders and workers exchange: `name=value` fields, each ended by a NUL, and a
// last field `end`. A value needs no quoting, a shell can read and write it, and a record that was
// cut short or partly zeroed does not parse.
namespace holdfast {

class FieldWriter {
 public:
  FieldWriter& add(std::string_view name, std::string_view value);
  FieldWriter& add(std::string_view name, std::int64_t value);
  FieldWriter& add_each(std::string_view name, const Strings& values);
  std::string finish();

 private:
  std::string bytes_;
};

// Refers to the bytes that it was parsed from.
class Fields {
 public:
  static std::optional<Fields> parse(std::string_view bytes);

  // Empty if there is no such field.
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view name) const;
  [[nodiscard]] Strings each(std::string_view name) const;

 private:
  std::vector<std::pair<std::string_view, std::string_view>> fields_;
};

}  // namespace holdfast
