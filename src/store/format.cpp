#include "store/format.h"

#include "base/error.h"
#include "base/text.h"

namespace holdfast {
namespace {

constexpr std::int64_t kFormat = 1;

}  // namespace

std::string store_format() { return fmt::format("{}\n", kFormat); }

void check_store_format(std::string_view text, const std::string& location) {
  const auto format = parse_integer(trim(text));
  if (!format) {
    throw broken_error("{}/format is damaged: it should hold the job store's format, a number",
                       location);
  }
  if (*format > kFormat) {
    throw broken_error(
        "the job store {} has format {}, and this holdfast knows only {}; upgrade it", location,
        *format, kFormat);
  }
}

}  // namespace holdfast
