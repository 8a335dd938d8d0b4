#include "cli/real_machine.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/host.h"
#include "base/message.h"
#include "cli/cloud.h"
#include "cli/failures.h"
#include "executors/emr/emr_executor.h"
#include "executors/emr/pool_rules.h"
#include "executors/slurm/slurm_executor.h"
#include "pipeline/limits.h"

namespace holdfast {
namespace {

constexpr Duration kLongestWindDown = 8s;
constexpr Duration kWindDownTick = 50ms;
// A file that has not changed is looked for in the store again after this, in case that was wiped.
constexpr Duration kShippedFor = 5min;

// `what` says what it is to the user.
FileInfo regular_file(const std::string& path, std::string_view what) {
  const auto info = file_info(path);
  if (!info) throw usage_error("there is no {} at {}", what, path);
  // Reading a pipe could hold up every other job.
  if (!info->regular) throw usage_error("the {} {} is not a regular file", what, path);
  return *info;
}

template <typename Read>
auto blaming_bad_paths(Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.bad_path()) throw usage_error("{}", error.what());
    throw;
  }
}

}  // namespace

RealMachine::~RealMachine() {
  try {
    if (!executors_.empty()) wind_down();
  } catch (const std::exception& error) {
    say(error.what());
  }
}

void RealMachine::wind_down() {
  Cloud& cloud = project_.cloud();
  for (const Instant deadline = now() + kLongestWindDown; now() < deadline;
       cloud.network.wait(now() + kWindDownTick)) {
    bool done = true;
    for (const auto& executor : executors_) done = executor->wind_down() && done;
    if (done && !cloud.writing()) return;
  }
}

std::uint64_t RealMachine::random() { return random_bits(); }

Answer<OutputState> RealMachine::look_at(const std::string& path, Instant since) {
  if (in_s3(path)) return project_.cloud().outputs.look_at(path, since);
  try {
    return OutputState::of(path, fresh_file_info(path));
  } catch (const Error& error) {
    return Doubt{error.what(), error.cause()};
  }
}

std::string RealMachine::read_lines(const std::string& path) {
  return blaming_bad_paths([&] {
    regular_file(path, "list of items");
    return read_all(open_file(path, O_RDONLY).get(), path, kMaxItemFileBytes);
  });
}

Shipment RealMachine::ship(JobStore& store, const std::string& ledger, const std::string& path) {
  const FileInfo info = blaming_bad_paths([&] { return regular_file(path, "file to send"); });
  std::erase_if(shipped_, [&](const auto& entry) { return entry.second.good_until <= now(); });
  if (const auto known = shipped_.find({&store, path});
      known != shipped_.end() && known->second.info == info) {
    return known->second.shipment;
  }
  const std::string bytes = blaming_bad_paths(
      [&] { return read_all(open_file(path, O_RDONLY).get(), path, kMaxShippedFileBytes); });
  const Shipment shipment{fmt::format("{}-{}", ledger, sha256(bytes)),
                          access(path.c_str(), X_OK) == 0};
  store.put(Part::file, shipment.name, bytes);
  shipped_[{&store, path}] = {info, shipment, now() + kShippedFor};
  return shipment;
}

std::string RealMachine::summary(const Run& run) {
  constexpr std::size_t kMostShown = 20;
  const std::string text = Failures{project_, run, kMostShown}.text;
  return text.empty() ? text : text.substr(1);
}

Executor& RealMachine::open_executor(const ExecutorSpec& spec) {
  if (spec.type == ExecutorType::slurm) {
    const auto store_at = [&cloud = project_.cloud()](const std::string& location) -> JobStore& {
      return cloud.remote_store(location);
    };
    return *executors_.emplace_back(std::make_unique<SlurmExecutor>(spec, store_at));
  }
  return *executors_.emplace_back(
      std::make_unique<EmrExecutor>(spec, project_.cloud().emr(spec.region), job_store({}, &spec),
                                    emr::lease_key(host_name(), random())));
}

}  // namespace holdfast
