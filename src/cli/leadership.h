#pragma once

#include <map>

#include "base/events.h"
#include "cli/project.h"
#include "engine/engine.h"
#include "executors/local/local_executor.h"
#include "store/directory_store.h"

namespace holdfast {

// The engine, wired to the real world.
class Leadership {
 public:
  // `slots` is -j, if it is set. All that is passed must outlive this.
  Leadership(Project& project, Observer& observer, std::optional<int> slots);

  Engine& engine() { return engine_; }
  [[nodiscard]] const Services& services() const { return services_; }

  // Sleeps until an executor has news, a signal comes, the doorbell rings or `deadline` passes.
  struct Wakeup {
    bool signal = false;
    bool doorbell = false;
  };
  Wakeup sleep(Instant deadline, Signals& signals);

 private:
  class RealMachine final : public Machine {
   public:
    explicit RealMachine(const Project& project) : project_(project) {}

    Time time() override { return wall_now(); }
    Instant now() override { return steady_now(); }
    std::uint64_t random() override;
    Answer<std::optional<FileInfo>> look_at(const std::string& path) override;
    std::string read_lines(const std::string& path) override;
    JobStore& job_store(const RunOptions& options) override;

   private:
    const Project& project_;
    std::map<std::string, DirectoryStore> stores_;
  };

  SqliteLedger& ledger_;
  RealMachine machine_;
  LockDirectory lock_files_;
  LocalExecutor local_;
  Services services_;
  Engine engine_;
};

}  // namespace holdfast
