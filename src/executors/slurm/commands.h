#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/subprocess.h"
#include "pipeline/executor_spec.h"
#include "ports/executor.h"

// What is said to Slurm's commands, and what their answers mean.
namespace holdfast::slurm {

// Starts one, with a deadline, and out of reach of variables such as SQUEUE_STATES.
Subprocess start(const Strings& words, std::string_view input = "");
// Why it failed, in Slurm's words.
std::string complaint_in(const Subprocess::Ending& ending);

news::Unknown no_answer(const std::string& complaint);

// sbatch's words, without those that name a launch, for allocations of `pack` such jobs.
Strings sbatch_words(const SlurmSpec& spec, const Resources& resources, std::size_t pack);
// The rest of them. More than one task makes an array.
Strings launch_words(const std::string& name, std::size_t tasks);
// Task N gives `tasks[N]` to the worker that `command` starts.
std::string batch_script(const Strings& command, const std::vector<Strings>& tasks);

struct Submission {
  enum class Kind : std::uint8_t {
    accepted,
    // Past a limit on submitted jobs. Fewer may fit.
    full,
    array_too_large,
    rejected,
    // sbatch is missing, or has no configuration.
    broken,
    // It may have been queued all the same.
    unknown,
  };

  Kind kind = Kind::unknown;
  // The job's id, or Slurm's words.
  std::string text;
};
Submission read_submission(const Subprocess::Ending& ending);
// Whether sbatch has begun to sleep until the controller has room, which it does for two minutes.
bool sleeps_for_room(std::string_view errors);

// "12" or "12_3": task `index` of a job with this many.
std::string task_id(const std::string& job, std::size_t index, std::size_t tasks);
std::string job_of(std::string_view task);

// A job, or one task of an array. Tasks that were cancelled together may show as one, "12_[3-9]".
struct Task {
  std::string id;
  std::string state;
  std::string partition;
  std::string reason;
  // Whether it is this user's.
  bool ours = false;

  [[nodiscard]] bool active() const;
  // Whether it is pending for more than its turn.
  [[nodiscard]] bool held_back() const;
  [[nodiscard]] bool can_never_start() const;
  // Nothing if it has not ended, or its state is unheard of.
  [[nodiscard]] std::optional<news::Ended> end() const;
};
// By their job's name.
using Queue = std::multimap<std::string, Task>;

// For all this user's jobs, or for the one with this id.
Strings squeue_words(const std::string& id = "");
Queue read_queue(std::string_view output);
bool says_no_such_job(const Subprocess::Ending& ending);

Strings sinfo_words(const std::set<std::string>& nodes);
// The nodes that are known to answer their controller.
std::set<std::string> read_answering_nodes(std::string_view output);

Strings config_words();
std::string read_cluster_name(std::string_view output);

}  // namespace holdfast::slurm
