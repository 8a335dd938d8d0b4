#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "cli/command_line.h"

namespace holdfast {

// The value of each option: from the command line, else the environment, else the INI file. A value
// of the wrong kind is a usage error that says where it came from.
class Settings {
 public:
  explicit Settings(const CommandLine& line);

  [[nodiscard]] bool on_command_line(std::string_view name) const;

  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  // Every value, the strongest last.
  [[nodiscard]] Strings all(std::string_view name) const;
  // A relative path in the INI file starts from that file's directory.
  [[nodiscard]] std::optional<std::string> path(std::string_view name) const;
  [[nodiscard]] std::optional<bool> boolean(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const { return boolean(name).value_or(false); }
  [[nodiscard]] std::optional<int> integer(std::string_view name, int least) const;
  [[nodiscard]] std::optional<Duration> duration(std::string_view name) const;

  // For a value that is not `expected`.
  [[nodiscard]] Error wrong(std::string_view name, std::string_view expected) const;

 private:
  struct Value {
    std::string text;
    // How messages name it: "--jobs", "HOLDFAST_LOCK_DIR" or "holdfast.ini:3: jobs".
    std::string origin;
    std::string directory = ".";
  };

  void read_environment();
  void read_file(const std::string& path, bool required);
  void add_weakest(std::string_view name, std::vector<Value> values);
  [[nodiscard]] const Value* find(std::string_view name) const;

  std::map<std::string_view, std::vector<Value>> values_;
};

}  // namespace holdfast
