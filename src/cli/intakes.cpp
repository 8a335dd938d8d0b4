#include "cli/intakes.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "base/process.h"

namespace holdfast {
namespace {

constexpr Duration kRestartDelay = 2s;

}  // namespace

Intakes::Intakes(Project& project, bool until_drained)
    : project_(project), until_drained_(until_drained) {
  try {
    if (!file_info(project.file_path())) return;
    for (const Intake& intake : project.file().intakes) readers_.push_back({intake.name});
  } catch (const Error& error) {
    // Queued runs have their own definitions.
    say(fmt::format("warning: {}. No intake is read until that is mended and serve is restarted",
                    error.what()));
  }
}

void Intakes::start(Reader& reader) const {
  auto [ours, theirs] = open_pipe();
  reader.pid = spawn({.program = "/proc/self/exe",
                      .arguments = {"holdfast", "intake", "--file=" + project_.file_path(),
                                    "--state-dir=" + project_.state_directory(),
                                    fmt::format("--until-idle={}", until_drained_), reader.name},
                      .directory = ".",
                      .descriptors = {{theirs.get(), STDERR_FILENO}}});
  reader.output = std::move(ours);
}

void Intakes::tend() {
  readers_.remove_if([&](Reader& reader) {
    if (!reader.output && steady_now() >= reader.start_at) start(reader);
    return reader.output && !listen(reader);
  });
}

bool Intakes::listen(Reader& reader) const {
  std::string& text = reader.unfinished_line;
  const bool ended = read_available(reader.output.get(), text);
  write_to_stderr(text.substr(0, text.rfind('\n') + 1));
  text.erase(0, text.rfind('\n') + 1);
  if (!ended) return true;
  reader.output = Fd{};
  waitpid(reader.pid, nullptr, WNOHANG);
  if (std::exchange(text, "") == kDrained) return false;
  if (until_drained_) throw broken_error("the intake {} could not be read to its end", reader.name);
  say(fmt::format("the reader of the intake {} has ended; another follows", reader.name));
  reader.start_at = steady_now() + kRestartDelay;
  return true;
}

std::vector<int> Intakes::descriptors() const {
  std::vector<int> fds;
  fds.reserve(readers_.size());
  for (const Reader& reader : readers_) fds.push_back(reader.output.get());
  return fds;
}

Instant Intakes::next_event() const {
  Instant next = kNever;
  for (const Reader& reader : readers_) {
    if (!reader.output) next = std::min(next, reader.start_at);
  }
  return next;
}

}  // namespace holdfast
