#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "pipeline/executor_spec.h"
#include "ports/answer.h"
#include "ports/exchange.h"
#include "ports/executor.h"
#include "ports/job_store.h"

namespace holdfast {

// The rest of the world, as the engine sees it.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual Time time() = 0;
  virtual Instant now() = 0;
  virtual std::uint64_t random() = 0;

  // A job's output, on disk or in S3. See JobStore for `since`.
  virtual Answer<OutputState> look_at(const std::string& path, Instant since) = 0;
  // These two read a file of the user's. They throw a usage error if it is not one that may be
  // read, and another Error if that is not known.
  virtual std::string read_lines(const std::string& path) = 0;
  // Puts it in `store`, as a Part::file whose name starts with `ledger`.
  virtual Shipment ship(JobStore& store, const std::string& ledger, const std::string& path) = 0;

  // The run's failed jobs, with their reasons and the ends of their logs. It waits for job stores.
  virtual std::string summary(const Run& run) = 0;

  // These two touch nothing, and what they give lives as long as the Machine.
  // The store of a run's jobs on `spec`, or of its local ones if that is null.
  virtual JobStore& job_store(const RunOptions& options, const ExecutorSpec* spec) = 0;
  // A new one each time.
  virtual Executor& open_executor(const ExecutorSpec& spec) = 0;
};

}  // namespace holdfast
