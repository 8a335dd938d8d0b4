#include "cli/intakes.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/message.h"
#include "base/process.h"

namespace holdfast {
namespace {

constexpr Duration kRestartDelay = 2s;

}  // namespace

void Intakes::update(const std::vector<Intake>& intakes) {
  // A reader that is dropped ends by itself, once nobody listens to it.
  std::list<Reader> old = std::exchange(readers_, {});
  for (const Intake& intake : intakes) {
    const std::string queue = fmt::format("{} {}", intake.queue_url, intake.region);
    const auto same = std::ranges::find(old, intake.name, &Reader::name);
    readers_.push_back(same != old.end() && same->queue == queue ? std::move(*same)
                                                                 : Reader{intake.name, queue});
  }
}

void Intakes::start(Reader& reader) const {
  auto [ours, theirs] = open_pipe();
  reader.pid = spawn({.program = "/proc/self/exe",
                      .arguments = {"holdfast", "intake", "--file=" + project_.file_path(),
                                    "--state-dir=" + project_.state_directory(),
                                    fmt::format("--until-idle={}", until_drained_), reader.name},
                      .directory = ".",
                      .descriptors = {{theirs.get(), STDERR_FILENO}},
                      // Anyone can read a command line, and this may hold a password.
                      .variables = {"HOLDFAST_LEDGER=" + project_.ledger_url().value_or("")}});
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
