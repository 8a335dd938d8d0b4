#include "worker/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"

namespace holdfast {
namespace {

// Above the numbers that scripts use for themselves.
constexpr int kFirstKeptFd = 100;

std::string_view name_in(std::string_view variable) { return take_until(variable, '='); }

std::vector<char*> environment_with(const Strings& variables) {
  std::vector<std::string_view> names;
  std::vector<char*> entries;
  for (const auto& variable : variables) {
    names.push_back(name_in(variable));
    if (names.back().size() < variable.size()) {
      entries.push_back(const_cast<char*>(variable.c_str()));
    }
  }
  std::ranges::sort(names);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::ranges::binary_search(names, name_in(*entry))) entries.push_back(*entry);
  }
  entries.push_back(nullptr);
  return entries;
}

// posix_spawnp searches the caller's PATH, and the job's own is the one that should count.
class BorrowedEnvironment {
 public:
  explicit BorrowedEnvironment(char** entries) : own_(std::exchange(environ, entries)) {}
  BorrowedEnvironment(const BorrowedEnvironment&) = delete;
  BorrowedEnvironment& operator=(const BorrowedEnvironment&) = delete;
  ~BorrowedEnvironment() { environ = own_; }

 private:
  char** own_;
};

}  // namespace

pid_t launch(const Body& body, Mark mark, int log, const std::vector<int>& keep) {
  for (const auto& output : body.outputs) {
    make_directories(parent_of(path_from(body.directory, output)));
  }
  Spawn request{.program = body.command.front(),
                .arguments = body.command,
                .directory = body.directory,
                .descriptors = {{log, STDOUT_FILENO}, {log, STDERR_FILENO}}};
  std::vector<Fd> copies;
  for (const int fd : keep) {
    const Fd& copy = copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, kFirstKeptFd));
    if (!copy) throw os_error("pass a lock on to", request.program);
    request.descriptors.emplace_back(copy.get(), copy.get());
  }
  std::vector<char*> entries = environment_with(body.variables);
  const BorrowedEnvironment borrowed{entries.data()};
  return spawn_marked(request, mark);
}

std::string explain_not_found(const Body& body) {
  const std::string& program = body.command.front();
  const auto exists = [](const std::string& path) { return access(path.c_str(), F_OK) == 0; };
  if (!exists(body.directory)) return fmt::format("the directory {} is gone", body.directory);
  if (exists(path_from(body.directory, program))) {
    return program.find('/') == std::string::npos
               ? fmt::format("to run the file in this directory, write ./{}", program)
               : "the file is there, so its #! line is at fault; does it end in CRLF?";
  }
  if (program.find(' ') != std::string::npos) {
    return "a list under `run` is one program and its arguments; for several commands, write a "
           "script";
  }
  return "it is not in the job's PATH, or not at that path";
}

}  // namespace holdfast
