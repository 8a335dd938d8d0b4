#include "pipeline/substitute.h"

namespace holdfast {

std::string substitute(std::string_view text,
                       const std::function<std::string_view(std::string_view)>& value_of) {
  std::string result;
  for (std::size_t open = 0; (open = text.find("${")) != std::string_view::npos;) {
    const bool escaped = open > 0 && text[open - 1] == '$';
    result += text.substr(0, open);
    text.remove_prefix(open + 2);
    if (escaped) {
      result += '{';
    } else {
      const bool closed = text.find('}') != std::string_view::npos;
      const std::string_view name = take_until(text, '}');
      result += value_of(closed ? name : "");
    }
  }
  return result.append(text);
}

std::string substitute(std::string_view text, const Params& params, std::string_view item) {
  return substitute(text, [&](std::string_view name) -> std::string_view {
    if (name == kItem) return item;
    const auto found = params.find(name);
    ensure(found != params.end());
    return found->second;
  });
}

bool mentions(std::string_view text, std::string_view name) {
  bool found = false;
  substitute(text, [&](std::string_view used) {
    found = found || used == name;
    return std::string_view{};
  });
  return found;
}

}  // namespace holdfast
