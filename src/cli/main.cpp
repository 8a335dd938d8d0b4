#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/message.h"
#include "cli/output.h"
#include "cli/project.h"
#include "worker/worker.h"

namespace holdfast {
namespace {

// A standard stream that the caller closed must not end up being some file of ours.
void fill_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Exit run_command(int argc, char** argv) {
  fill_standard_streams();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  if (argc == 3 && argv[1] == kWorkerVerb) {
    run_worker(argv[2]);
    return Exit::ok;
  }
  const auto line = parse_command_line(argc, argv);
  if (!line) return Exit::ok;
  Project project{*line};
  const Exit exit = line->verb->run(project);
  flush_output();
  return exit;
}

}  // namespace
}  // namespace holdfast

int main(int argc, char** argv) {
  try {
    return static_cast<int>(holdfast::run_command(argc, argv));
  } catch (const holdfast::Error& error) {
    // A word in the wrong place is repeated, in quotes.
    holdfast::say(holdfast::without_passwords(error.what(), "'\n"));
    return static_cast<int>(error.exit());
  } catch (const std::exception& error) {
    holdfast::say(error.what());
    return static_cast<int>(holdfast::Exit::broken);
  }
}
