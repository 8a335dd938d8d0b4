#pragma once

#include <memory>
#include <string>
#include <variant>

#include "ports/records.h"

namespace holdfast {

// A run's lock file, which tells other projects what it holds. Destroying this object leaves the
// file to the workers that share its descriptor.
class LockFile {
 public:
  virtual ~LockFile() = default;

  // Of this file, and of those of the run's earlier leaders that are still held. An identity tells
  // a file from any other, even of the same name.
  [[nodiscard]] virtual Strings identities() const = 0;
  [[nodiscard]] virtual int descriptor() const = 0;
  // Deletes it, and the files of the run's earlier leaders. Only when no job of the run can be
  // alive.
  virtual void remove() = 0;
};

// Somebody else's lock file.
struct ForeignLock {
  std::string path;
  std::string pid;
  Strings names;
  Time since;
};

class LockFiles {
 public:
  virtual ~LockFiles() = default;

  // Takes all of `names`, or gives a file that has some of them and only those names. The files in
  // `run.lock_files` are no obstacle. Throws an Error if lock files cannot be read or written.
  virtual std::variant<std::unique_ptr<LockFile>, ForeignLock> take(const Run& run,
                                                                    const Strings& names) = 0;
};

}  // namespace holdfast
