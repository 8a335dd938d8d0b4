#include "base/subprocess.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/error.h"
#include "base/process.h"

namespace holdfast {
namespace {

constexpr int kStatusFd = 3;
const std::string kName = "a command's stream";

Fd memory_file(std::string_view bytes) {
  Fd file{memfd_create("holdfast", MFD_CLOEXEC)};
  if (!file) throw os_error("make", kName);
  write_all(file.get(), kName, bytes);
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string content_of(const Fd& file) {
  return read_at(file.get(), kName, 0, static_cast<std::size_t>(file_info(file.get()).size));
}

}  // namespace

Subprocess::Subprocess(const Strings& words, std::string_view input, Instant deadline,
                       const Strings& hidden)
    : deadline_(deadline), output_(memory_file("")), errors_(memory_file("")) {
  // A leader may be ignoring SIGCHLD, and then only a shell in between can tell it the status.
  // With -p, bash passes exported functions on, and heeds none of its own settings.
  Strings arguments{"bash", "-pc", R"(/usr/bin/env "$@" 3>&-; echo $? >&3)", "sh"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view variable = *entry;
    if (std::ranges::any_of(hidden, [&](const auto& start) { return variable.starts_with(start); }))
      arguments.push_back(fmt::format("--unset={}", take_until(variable, '=')));
  }
  arguments.insert(arguments.end(), words.begin(), words.end());
  const Fd in = memory_file(input);
  Fd theirs;
  std::tie(status_pipe_, theirs) = open_pipe();
  pid_ = spawn({.program = "/bin/bash",
                .arguments = std::move(arguments),
                .directory = ".",
                .descriptors = {{in.get(), STDIN_FILENO},
                                {output_.get(), STDOUT_FILENO},
                                {errors_.get(), STDERR_FILENO},
                                {theirs.get(), kStatusFd}}});
}

std::optional<Subprocess::Ending> Subprocess::poll() {
  if (read_available(status_pipe_.get(), status_)) return collect();
  if (steady_now() >= deadline_) return kill();
  return std::nullopt;
}

Subprocess::Ending Subprocess::kill() {
  if (!read_available(status_pipe_.get(), status_)) ::kill(-pid_, SIGKILL);
  return collect();
}

Subprocess::Ending Subprocess::collect() {
  waitpid(pid_, nullptr, 0);
  const auto status = parse_integer(trim(status_));
  return {status ? std::optional{static_cast<int>(*status)} : std::nullopt, content_of(output_),
          errors()};
}

std::string Subprocess::errors() const { return content_of(errors_); }

}  // namespace holdfast
