#include "worker/execution.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/s3_url.h"
#include "worker/launch.h"

namespace holdfast {
namespace {

// How long what a body leaves in the background may take to end by itself.
constexpr Duration kLeftoverGrace = 5s;
constexpr Duration kRetryInterval = 250ms;
// The shell's conventions.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

bool out_of_room(const Error& error) {
  const int cause = error.cause();
  return error.disk_full() || cause == EAGAIN || cause == ENOMEM || cause == EMFILE ||
         cause == ENFILE;
}

}  // namespace

Execution::Execution(DirectoryStore& store, const Token& token, Fd lock_file,
                     const Presence& presence)
    : store_(store),
      mark_(mark_of(token)),
      lock_file_(std::move(lock_file)),
      present_(presence.announce(mark_)),
      receipt_{.token = token, .owner = ProcessId::self().text()} {}

bool Execution::start() {
  log_ = open_file(store_.path(Part::log, token()), O_WRONLY | O_CREAT | O_APPEND);
  bool ours = false;
  const auto back_out = [&] {
    remove_empty_log();
    if (ours) store_.remove(Part::claim, token());
  };
  try {
    ours = certain(store_.claim(token(), receipt_.owner)) == receipt_.owner;
    // With no body, the attempt was closed before this order arrived.
    auto body =
        ours ? Body::decode(certain(store_.get(Part::body, token())).value_or("")) : std::nullopt;
    if (body) {
      run(std::move(*body));
      return true;
    }
  } catch (const Error&) {
    // Nothing has started, and it is no fault of the job's, so it must cost no attempt.
    back_out();
    throw;
  }
  back_out();
  return false;
}

void Execution::run(Body body) {
  body_ = std::move(body);
  body_.variables.push_back("HOLDFAST_PARAMS=" + store_.path(Part::params, body_.params));
  body_.variables.push_back(body_.message.empty()
                                ? "HOLDFAST_MESSAGE"
                                : "HOLDFAST_MESSAGE=" + store_.path(Part::message, body_.message));
  body_.variables.push_back(body_.summary
                                ? "HOLDFAST_SUMMARY=" + store_.path(Part::summary, *body_.summary)
                                : "HOLDFAST_SUMMARY");
  body_.variables.push_back("HOLDFAST_OUTPUT=" + store_.path(Part::values, token()));
  for (const auto& output : body_.outputs) {
    if (in_s3(output)) receipt_.outputs.push_back({output, OutputState::Kind::unchecked});
  }
  std::erase_if(body_.outputs, in_s3);
  body_.variables.push_back("PWD=" + body_.directory);
  receipt_.version = body_.version;
  receipt_.started = wall_now();
  before_ = look_at_outputs();
  if (body_.timeout) timeout_at_ = steady_now() + *body_.timeout;

  if (body_.says) {
    write_all(log_.get(), store_.path(Part::log, token()), *body_.says);
    receipt_.exit_code = 0;
    return;
  }
  std::vector<int> keep{present_.get()};
  if (lock_file_) keep.push_back(lock_file_.get());
  try {
    pid_ = launch(body_, mark_, log_.get(), keep);
    running_ = true;
  } catch (const Error& error) {
    if (out_of_room(error)) throw;
    note(error.what());
    if (error.cause() == ENOENT) note(explain_not_found(body_));
    receipt_.exit_code = error.cause() == ENOENT ? kNotFound : kCannotRun;
  }
}

void Execution::remove_empty_log() {
  if (file_info(log_.get()).size == 0) store_.remove(Part::log, token());
}

void Execution::reaped(int status, const rusage& usage) {
  running_ = false;
  receipt_.peak_memory_kib = usage.ru_maxrss;
  if (WIFEXITED(status)) {
    receipt_.exit_code = WEXITSTATUS(status);
  } else {
    receipt_.signal = WTERMSIG(status);
  }
}

void Execution::stop(Stop why) {
  if (over_ || termination_) return;
  receipt_.stop = why;
  termination_.emplace();
}

bool Execution::supervise(const std::vector<pid_t>& strays, Instant now) {
  retry_at_.reset();
  if (!over_ && !running_ && strays.empty()) close_receipt();
  if (over_) return true;

  if (!running_ && !at_exit_) {
    at_exit_ = look_at_outputs();
    leftovers_until_ = now + kLeftoverGrace;
  }
  if (now >= timeout_at_) stop(Stop::timeout);
  if (now >= leftovers_until_ && !termination_) stop_leftovers(strays);
  if (termination_ && now >= termination_->deadline()) {
    std::vector<pid_t> roots = strays;
    if (running_) roots.push_back(pid_);
    termination_->press(with_descendants(std::move(roots)), now);
  }
  return false;
}

// A daemon that a job left behind is no failure. A writer of its outputs that was cut off is.
void Execution::stop_leftovers(const std::vector<pid_t>& strays) {
  Strings names;
  for (const pid_t pid : strays) {
    if (const auto status = process_status(pid)) names.push_back(printable(status->name));
  }
  const bool writing = look_at_outputs() != at_exit_ || writes_any(strays);
  receipt_.warnings.push_back(
      fmt::format("stopped what it left in the background ({}); end the script with `wait` if that "
                  "work matters",
                  join_some(names)));
  stop(writing ? Stop::unfinished_output : Stop::none);
}

bool Execution::writes_any(const std::vector<pid_t>& strays) const {
  Strings outputs;
  for (const auto& output : body_.outputs) {
    // One that cannot be resolved will not be verified either.
    std::error_code unresolved;
    outputs.push_back(std::filesystem::canonical(path_from(body_.directory, output), unresolved));
    if (unresolved) outputs.pop_back();
  }
  for (const pid_t pid : with_descendants(strays)) {
    for (const auto& file : files_written_by(pid)) {
      for (const auto& output : outputs) {
        if (file == output || file.starts_with(output + "/")) return true;
      }
    }
  }
  return false;
}

Execution::OutputInfos Execution::look_at_outputs() const {
  OutputInfos infos;
  for (const auto& output : body_.outputs) {
    try {
      infos.push_back(file_info(path_from(body_.directory, output)));
    } catch (const Error& error) {
      // A file system that gives no answer has not said that the output is missing.
      if (!error.bad_path()) throw;
      note(error.what());
      infos.emplace_back();
    }
  }
  return infos;
}

void Execution::take_values() {
  const std::string path = store_.path(Part::values, token());
  if (!file_info(path).value_or(FileInfo{}).regular) return;
  receipt_.values = read_at(open_file(path, O_RDONLY).get(), path, 0, kMostValueBytes + 1);
  std::ranges::replace(receipt_.values, '\0', '\xff');
  store_.remove(Part::values, token());
}

void Execution::close_receipt() {
  const OutputInfos after = look_at_outputs();
  over_ = true;
  receipt_.ended = wall_now();
  const bool good = receipt_.exit_code == 0 && receipt_.stop == Stop::none;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const auto& info = after[i];
    const OutputState& output =
        receipt_.outputs.emplace_back(OutputState::of(body_.outputs[i], info));
    if (good && info && info->regular && info == before_[i]) {
      receipt_.warnings.push_back(fmt::format("left its output {} unchanged", output.path));
    }
  }
  remove_empty_log();
  lock_file_ = Fd{};
}

bool Execution::retry_later(Instant now) {
  retry_at_ = now + kRetryInterval;
  return !std::exchange(troubled_, true);
}

void Execution::deliver(bool sync) {
  // With each try, since a store that is away shows no file.
  take_values();
  store_.put(Part::receipt, token(), receipt_.encode());
  if (!sync) return;
  // A receipt counts only with its claim. A new leader may have taken both already.
  for (const Part part : {Part::claim, Part::receipt}) {
    if (const Fd file = open_if_exists(store_.path(part, token()), O_RDONLY)) fsync(file.get());
  }
  sync_path(parent_of(store_.path(Part::receipt, token())));
}

Instant Execution::deadline() const {
  if (retry_at_) return *retry_at_;
  if (!running_ && !at_exit_) return Instant{};
  if (termination_) return termination_->deadline();
  return std::min(timeout_at_, leftovers_until_);
}

void Execution::note(std::string_view text) const {
  const std::string line = fmt::format("holdfast: {}\n", text);
  std::ignore = write(log_.get(), line.data(), line.size());
}

}  // namespace holdfast
