#include "cli/watched_file.h"

#include <sys/inotify.h>

#include "base/host.h"
#include "pipeline/read_file.h"

namespace holdfast {

bool WatchedFile::watch() {
  const std::string directory = parent_of(path_);
  events_ = Fd{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  // Editors replace a file as often as they rewrite it, so it is the directory that is watched.
  return events_ &&
         inotify_add_watch(events_.get(), directory.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO) >= 0 &&
         !on_network_file_system(directory);
}

bool WatchedFile::take_events() {
  std::string events;
  if (events_) read_available(events_.get(), events);
  // Each holds a file's name and a NUL. A false match costs only a look.
  return events.find(path_.substr(path_.rfind('/') + 1) + '\0') != std::string::npos;
}

std::unique_ptr<const PipelineFile> WatchedFile::reread() {
  const auto info = file_info(path_);
  if (std::exchange(seen_, info) == info) return nullptr;
  return std::make_unique<const PipelineFile>(read_pipeline_file(path_));
}

}  // namespace holdfast
