#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/events.h"
#include "base/message.h"
#include "cli/cloud.h"
#include "cli/intakes.h"
#include "cli/verbs/verbs.h"
#include "cli/watched_file.h"
#include "intake/message_run.h"
#include "pipeline/read_file.h"

namespace holdfast::verbs {
namespace {

constexpr auto kLongPoll = 20s;
// A poll that waits at all asks every server of the queue, so that "empty" can be believed.
constexpr auto kShortPoll = 1s;
constexpr Duration kFirstPause = 250ms;
constexpr Duration kLongestPause = 15s;
constexpr int kDeleteTries = 6;

// The pipeline file as it last was when it was valid, and had this intake.
struct Definition {
  Definition(std::unique_ptr<const PipelineFile> read, const std::string& name)
      : file(std::move(read)),
        intake(find(*file, name)),
        blueprint(*file, file->path, {intake.target}) {}

  static const Intake& find(const PipelineFile& file, const std::string& name) {
    const auto found = std::ranges::find(file.intakes, name, &Intake::name);
    if (found == file.intakes.end()) throw usage_error("{} has no intake '{}'", file.path, name);
    return *found;
  }

  std::unique_ptr<const PipelineFile> file;
  const Intake& intake;
  Blueprint blueprint;
};

class Reader {
 public:
  explicit Reader(Project& project)
      : project_(project),
        name_(project.operands().at(0)),
        until_drained_(project.settings().flag("until-idle")),
        watched_(project.file_path()),
        definition_(std::make_unique<Definition>(watched_.reread(), name_)),
        queue_(project.cloud().network, definition_->intake.queue_url, definition_->intake.region) {
  }

  void run() {
    // No message is asked for that could not be stored.
    project_.ledger();
    for (Duration pause{}; !told_to_stop(pause);) {
      const auto received =
          queue_.receive(aws::Queue::kMostAtOnce, until_drained_ ? kShortPoll : kLongPoll);
      if (const auto* failure = std::get_if<aws::Failure>(&received)) {
        const std::string why = "cannot receive messages: " + failure->describe();
        if (until_drained_ && failure->refused()) throw broken_error("intake {}: {}", name_, why);
        complain(why);
        pause = std::clamp(2 * pause, kFirstPause, kLongestPause);
        continue;
      }
      pause = {};
      const auto& messages = std::get<std::vector<aws::Message>>(received);
      if (messages.empty() && until_drained_) return write_to_stderr(kDrained);
      if (messages.empty()) continue;
      store(messages);
      remove(messages);
    }
  }

 private:
  // Standard error is a pipe to `serve`, which fails once that has gone.
  bool told_to_stop(Duration pause) {
    std::array<pollfd, 2> sources{{{signals_.fd(), POLLIN}, {STDERR_FILENO, 0}}};
    wait_for(sources, steady_now() + pause);
    return sources[0].revents != 0 || sources[1].revents != 0;
  }

  void complain(const std::string& text) {
    if (std::exchange(last_complaint_, text) != text)
      say(fmt::format("intake {}: {}", name_, text));
  }

  void reread_file() {
    try {
      if (auto file = watched_.reread())
        definition_ = std::make_unique<Definition>(std::move(file), name_);
    } catch (const Error& error) {
      complain(fmt::format("{}; the last valid file stays in use", error.what()));
    }
  }

  // These messages may never come again, so this does not give up.
  void store(const std::vector<aws::Message>& messages) {
    reread_file();
    for (Duration pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
      try {
        std::vector<Taken> taken;
        taken.reserve(messages.size());
        for (const aws::Message& message : messages) {
          taken.push_back(take_message(project_.ledger(), definition_->intake,
                                       definition_->blueprint, project_.request(), message));
        }
        project_.ledger().commit();
        for (const auto& [run, fault] : taken) {
          if (!fault.empty())
            say(fmt::format("intake {}: run {} failed, since its message cannot be used: {}", name_,
                            run, fault));
        }
        return;
      } catch (const Error& error) {
        complain(fmt::format("cannot store messages: {}", error.what()));
        project_.close_ledger();
        if (!error.disk_full() && told_to_stop({})) throw;
      }
      std::this_thread::sleep_for(pause);
    }
  }

  // One that is not deleted comes again, and makes no second run.
  void remove(const std::vector<aws::Message>& messages) {
    Strings handles;
    for (const aws::Message& message : messages) handles.push_back(message.handle);
    for (int tries = 1;; ++tries) {
      const auto result = queue_.remove(handles);
      const auto* failure = std::get_if<aws::Failure>(&result);
      if (failure == nullptr) handles = std::get<Strings>(result);
      if (handles.empty()) return;
      if (tries == kDeleteTries || (failure != nullptr && failure->refused())) {
        complain("cannot delete messages" + (failure != nullptr ? ": " + failure->describe() : ""));
        return;
      }
      std::this_thread::sleep_for(tries * kFirstPause);
    }
  }

  Project& project_;
  std::string name_;
  bool until_drained_;
  Signals signals_{{SIGINT, SIGTERM, SIGHUP}};
  WatchedFile watched_;
  std::unique_ptr<Definition> definition_;
  aws::Queue queue_;
  std::string last_complaint_;
};

}  // namespace

// Not for users: see cli/intakes.h.
Exit intake(Project& project) {
  Reader{project}.run();
  return Exit::ok;
}

}  // namespace holdfast::verbs
