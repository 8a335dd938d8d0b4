#include "base/error.h"

#include <system_error>

namespace holdfast {

Error os_error(std::string_view verb, std::string_view path, int cause) {
  return {Exit::broken,
          fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(cause)),
          cause};
}

void ensure(bool condition, std::source_location where) {
  if (!condition) {
    throw broken_error("internal error at {}:{}; please report it", where.file_name(),
                       where.line());
  }
}

}  // namespace holdfast
