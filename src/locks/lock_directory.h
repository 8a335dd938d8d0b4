#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "ports/lock_files.h"

namespace holdfast {

inline constexpr std::string_view kDefaultLockFilePrefix = "etlv2_";

// Lock files in the format of XDMoD's ETL. A file is named <prefix><pid>, holds the pid and then
// one name a line, and is live while somebody has an flock on it. One that is not is an orphan.
class LockDirectory final : public LockFiles {
 public:
  // `default_directory` is for runs whose options name none. This must outlive the files it gives.
  explicit LockDirectory(std::string default_directory)
      : default_directory_(std::move(default_directory)) {}

  std::variant<std::unique_ptr<LockFile>, ForeignLock> take(const Run& run,
                                                            const Strings& names) override;

  // The files that are held now. Changes nothing.
  [[nodiscard]] std::vector<ForeignLock> live(const RunOptions& options) const;

 private:
  std::string default_directory_;
  // The paths of this process's own files. They need no reading: the ledger keeps its runs apart.
  std::unordered_set<std::string> own_;
};

}  // namespace holdfast
