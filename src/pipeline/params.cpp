#include "pipeline/params.h"

#include <algorithm>

namespace holdfast {

bool is_variable_name(std::string_view name) {
  return is_word(name, "_") && std::isdigit(static_cast<unsigned char>(name.front())) == 0;
}

bool is_reserved_name(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"item",       "_",          "PATH",      "ENV",          "IFS",
       "HOME",       "SHELL",      "SHELLOPTS", "CDPATH",       "GLOBIGNORE",
       "PS4",        "PWD",        "OLDPWD",    "TMPDIR",       "UID",
       "EUID",       "PPID",       "RANDOM",    "SECONDS",      "LINENO",
       "GROUPS",     "SHLVL",      "OPTIND",    "GCONV_PATH",   "POSIXLY_CORRECT",
       "PYTHONPATH", "PYTHONHOME", "PERL5LIB",  "PERL5OPT",     "RUBYLIB",
       "RUBYOPT",    "CLASSPATH",  "NODE_PATH", "NODE_OPTIONS", "JAVA_TOOL_OPTIONS"});
  static constexpr auto kPrefixes = std::to_array<std::string_view>({"BASH", "LD_", "HOLDFAST_"});
  return std::ranges::count(kNames, name) > 0 ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

Strings parameter_names(const Parameters& declared) {
  Strings names;
  for (const auto& [name, parameter] : declared) names.push_back(name);
  return names;
}

Params resolve_params(const PipelineFile& file, Params given) {
  for (const auto& [name, value] : given) {
    if (!file.params.contains(name)) {
      throw usage_error("{} declares no parameter '{}'{}", file.path, printable(name),
                        suggestion(name, parameter_names(file.params)));
    }
    if (!is_text(value))
      throw usage_error("the value of parameter '{}' is not UTF-8 text, or holds a NUL", name);
  }
  for (const auto& [name, parameter] : file.params) {
    if (given.contains(name)) continue;
    if (!parameter.default_value) {
      throw Mistake{parameter.where, "parameter '{0}' has no value; give it with -p {0}=VALUE",
                    name}
          .in(file.path);
    }
    given.emplace(name, *parameter.default_value);
  }
  return given;
}

}  // namespace holdfast
