#pragma once

#include <sys/resource.h>

#include <optional>
#include <vector>

#include "base/files.h"
#include "base/presence.h"
#include "ports/exchange.h"
#include "store/directory_store.h"
#include "worker/process_tree.h"

namespace holdfast {

// One attempt in the local worker, from its claim to its receipt.
class Execution {
 public:
  // `store` must outlive this.
  Execution(DirectoryStore& store, const Token& token, Fd lock_file, const Presence& presence);

  // Claims the attempt and starts its body. False if it is not ours to run. Throws an Error, with
  // nothing started and nothing claimed, if a file system does not answer or the machine has no
  // room.
  [[nodiscard]] bool start();

  // The body's own process has ended.
  void reaped(int status, const rusage& usage);
  void stop(Stop why);
  // Enforces deadlines. `strays` are its processes that the worker has inherited. True once no
  // process is left.
  [[nodiscard]] bool supervise(const std::vector<pid_t>& strays, Instant now);
  // Writes the receipt.
  void deliver(bool sync);
  // After an Error from either of those two, sets the deadline for trying again. True the first
  // time.
  bool retry_later(Instant now);

  [[nodiscard]] const Token& token() const { return receipt_.token; }
  [[nodiscard]] Mark mark() const { return mark_; }
  // The body's process, and its session.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const { return running_; }
  // When supervise() is next due, short of a process ending.
  [[nodiscard]] Instant deadline() const;

 private:
  using OutputInfos = std::vector<std::optional<FileInfo>>;

  void run(Body body);
  void remove_empty_log();
  [[nodiscard]] OutputInfos look_at_outputs() const;
  void stop_leftovers(const std::vector<pid_t>& strays);
  [[nodiscard]] bool writes_any(const std::vector<pid_t>& strays) const;
  void take_values();
  void close_receipt();
  void note(std::string_view text) const;

  DirectoryStore& store_;
  Mark mark_;
  // Both are inherited by the job, so they outlive a killed worker for as long as it does.
  Fd lock_file_;
  Fd present_;
  Fd log_;
  Body body_;
  Receipt receipt_;
  pid_t pid_ = 0;
  bool running_ = false;
  bool over_ = false;
  Instant timeout_at_ = kNever;
  Instant leftovers_until_ = kNever;
  std::optional<Termination> termination_;
  std::optional<Instant> retry_at_;
  bool troubled_ = false;
  OutputInfos before_;
  // Set only if the body left processes behind.
  std::optional<OutputInfos> at_exit_;
};

}  // namespace holdfast
