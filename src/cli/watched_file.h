#pragma once

#include <memory>

#include "base/files.h"
#include "pipeline/definition.h"

namespace holdfast {

// The pipeline file of a process that outlives its edits.
class WatchedFile {
 public:
  explicit WatchedFile(std::string path) : path_(std::move(path)) {}

  // Makes fd() readable whenever the file may have changed. False if that cannot be had, as on a
  // network file system.
  bool watch();
  [[nodiscard]] int fd() const { return events_.get(); }
  // Empties fd(), and says whether what it had was about the file.
  bool take_events();

  // The file, if it has changed since the last call and is valid; else null. Throws an Error once
  // for each version that is not.
  std::unique_ptr<const PipelineFile> reread();

 private:
  std::string path_;
  Fd events_;
  // At first, like no file and unlike none.
  std::optional<FileInfo> seen_ = FileInfo{};
};

}  // namespace holdfast
