#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/time.h"
#include "ports/answer.h"
#include "ports/job_store.h"

namespace holdfast {

// The rest of the world, as the engine sees it.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual Time time() = 0;
  virtual Instant now() = 0;
  virtual std::uint64_t random() = 0;

  // A job's output. Nothing means that it is not there.
  virtual Answer<std::optional<FileInfo>> look_at(const std::string& path) = 0;
  // A list of items. Throws a usage error if it is not a file that may be read, and another Error
  // if that is not known.
  virtual std::string read_lines(const std::string& path) = 0;
  // Touches nothing. The store lives as long as the Machine.
  virtual JobStore& job_store(const RunOptions& options) = 0;
};

}  // namespace holdfast
