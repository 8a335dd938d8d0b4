#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"

namespace holdfast {
namespace {

pid_t to_pid(std::string_view text) { return static_cast<pid_t>(parse_integer(text).value_or(0)); }

void append_pids(std::string_view list, std::vector<pid_t>& pids) {
  while (!list.empty()) pids.push_back(to_pid(take_until(list, ' ')));
}

bool gone_or_hidden(const Error& error) {
  const int cause = error.cause();
  return cause == ESRCH || cause == EACCES || cause == EPERM;
}

Strings list_process_directory(pid_t pid, std::string_view name) {
  try {
    return list_directory(fmt::format("/proc/{}/{}", pid, name));
  } catch (const Error& error) {
    if (gone_or_hidden(error)) return {};
    throw;
  }
}

}  // namespace

const ProcessId& ProcessId::self() {
  static const ProcessId id = [] {
    const auto status = process_status(getpid());
    if (!status) throw broken_error("cannot read /proc; holdfast needs it mounted");
    return ProcessId{host_name(), boot_id(), status->pid, status->start_ticks};
  }();
  return id;
}

std::optional<ProcessId> ProcessId::parse(std::string_view text) {
  ProcessId id;
  id.host = take_until(text, ',');
  id.boot = take_until(text, ',');
  id.pid = to_pid(take_until(text, ','));
  id.start_ticks = parse_integer(text).value_or(0);
  if (id.pid <= 0) return std::nullopt;
  return id;
}

std::string ProcessId::text() const {
  return fmt::format("{},{},{},{}", host, boot, pid, start_ticks);
}

bool ProcessId::running_here() const {
  if (boot != boot_id()) return false;
  const auto status = process_status(pid);
  return status && !status->zombie && status->start_ticks == start_ticks;
}

std::string read_process_file(pid_t pid, std::string_view name) {
  try {
    return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
  } catch (const Error& error) {
    if (gone_or_hidden(error)) return "";
    throw;
  }
}

std::optional<ProcessStatus> process_status(pid_t pid) {
  // See proc(5). The name, in parentheses, may hold anything; fields count from the one after it.
  const std::string line = read_process_file(pid, "stat");
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(") ");
  if (close == std::string::npos) return std::nullopt;
  std::vector<std::string_view> fields;
  for (auto rest = std::string_view{line}.substr(close + 2); !rest.empty();) {
    fields.push_back(take_until(rest, ' '));
  }
  return ProcessStatus{.pid = pid,
                       .name = line.substr(open + 1, close - open - 1),
                       .zombie = fields.at(0) == "Z" && fields.at(17) == "1",
                       .group = to_pid(fields.at(2)),
                       .session = to_pid(fields.at(3)),
                       .start_ticks = parse_integer(fields.at(19)).value_or(0)};
}

std::vector<pid_t> own_children() {
  static const std::string path = "/proc/thread-self/children";
  static const Fd list = open_file(path, O_RDONLY);
  lseek(list.get(), 0, SEEK_SET);
  std::vector<pid_t> children;
  append_pids(read_all(list.get(), path), children);
  return children;
}

std::vector<pid_t> children_of(pid_t pid) {
  std::vector<pid_t> children;
  for (const auto& thread : list_process_directory(pid, "task")) {
    append_pids(read_process_file(pid, fmt::format("task/{}/children", thread)), children);
  }
  return children;
}

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  for (const auto& name : list_directory("/proc")) {
    if (const pid_t pid = to_pid(name); pid > 0) pids.push_back(pid);
  }
  return pids;
}

Strings files_written_by(pid_t pid) {
  namespace fs = std::filesystem;
  Strings paths;
  for (const auto& fd : list_process_directory(pid, "fd")) {
    // The link's own permissions tell how the file was opened.
    const fs::path link = fmt::format("/proc/{}/fd/{}", pid, fd);
    std::error_code closed;
    const fs::perms mode = fs::symlink_status(link, closed).permissions();
    if ((mode & fs::perms::owner_write) != fs::perms::none) {
      paths.push_back(fs::read_symlink(link, closed));
    }
  }
  return paths;
}

pid_t spawn(const Spawn& request) {
  static const Fd null = open_file("/dev/null", O_RDWR);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_adddup2(&actions, null.get(), stream);
  }
  for (const auto& [ours, theirs] : request.descriptors) {
    posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  }
  posix_spawn_file_actions_addchdir_np(&actions, request.directory.c_str());

  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv;
  argv.reserve(request.arguments.size() + 1);
  for (const auto& word : request.arguments) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  std::vector<char*> environment;
  for (const auto& variable : request.variables)
    environment.push_back(const_cast<char*>(variable.c_str()));
  for (char** entry = environ; !environment.empty() && environment.back() != nullptr; ++entry)
    environment.push_back(*entry);

  pid_t pid = 0;
  const int cause = posix_spawnp(&pid, request.program.c_str(), &actions, &attributes, argv.data(),
                                 environment.empty() ? environ : environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) throw os_error("run", request.program, cause);
  return pid;
}

}  // namespace holdfast
