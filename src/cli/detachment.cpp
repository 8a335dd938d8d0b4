#include "cli/detachment.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/error.h"
#include "cli/output.h"

namespace holdfast {

Detachment::Detachment() {
  Fd from_child;
  std::tie(from_child, to_parent_) = open_pipe();
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) throw os_error("start", "a background process");
  if (child == 0) return;

  to_parent_ = Fd{};
  if (!read_all(from_child.get(), "a pipe").empty()) _exit(0);
  int status = 0;
  waitpid(child, &status, 0);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : static_cast<int>(Exit::broken));
}

void Detachment::leave() {
  flush_output();
  setsid();
  const Fd null = open_file("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
  std::ignore = write(std::exchange(to_parent_, Fd{}).get(), "!", 1);
}

}  // namespace holdfast
