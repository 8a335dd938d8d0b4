#include "base/fields.h"

namespace holdfast {
namespace {

constexpr std::string_view kEnd{"end\0", 4};

}  // namespace

FieldWriter& FieldWriter::add(std::string_view name, std::string_view value) {
  bytes_.append(name).append(1, '=').append(value).append(1, '\0');
  return *this;
}

FieldWriter& FieldWriter::add(std::string_view name, std::int64_t value) {
  return add(name, std::to_string(value));
}

FieldWriter& FieldWriter::add_each(std::string_view name, const Strings& values) {
  for (const auto& value : values) add(name, value);
  return *this;
}

std::string FieldWriter::finish() { return std::move(bytes_.append(kEnd)); }

std::optional<Fields> Fields::parse(std::string_view bytes) {
  Fields record;
  while (bytes != kEnd) {
    std::string_view field = take_until(bytes, '\0');
    if (field.find('=') == std::string_view::npos) return std::nullopt;
    const std::string_view name = take_until(field, '=');
    record.fields_.emplace_back(name, field);
  }
  return record;
}

std::string Fields::text(std::string_view name) const {
  for (const auto& [key, value] : fields_) {
    if (key == name) return std::string{value};
  }
  return "";
}

std::optional<std::int64_t> Fields::number(std::string_view name) const {
  return parse_integer(text(name));
}

Strings Fields::each(std::string_view name) const {
  Strings values;
  for (const auto& [key, value] : fields_) {
    if (key == name) values.emplace_back(value);
  }
  return values;
}

}  // namespace holdfast
