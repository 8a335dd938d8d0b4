#include "executors/slurm/commands.h"

#include <unistd.h>

#include <algorithm>

namespace holdfast::slurm {
namespace {

// Slurm's own commands give up on a silent controller well within this.
constexpr Duration kLongestCommand = 2min;
constexpr std::size_t kLongestComplaint = 400;
// The most that a job of a pack can take from the next, past its timeout.
constexpr Duration kTimeToStop = 15s;
constexpr int kKilled = 128;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, text) > 0;
}

// As in QOSMaxSubmitJobPerUserLimit and AssocGrpSubmitJobsLimit. The line after it is the same for
// a request that can never fit.
bool names_submit_limit(std::string_view errors) {
  return has_any(errors, {"MaxSubmitJob", "GrpSubmitJob"});
}

}  // namespace

Subprocess start(const Strings& words, std::string_view input) {
  // All else that the user has set for sbatch, such as SBATCH_ACCOUNT, is meant for jobs like
  // these.
  static const Strings variables{"SQUEUE_",      "SINFO_",           "SCANCEL_",
                                 "SBATCH_WAIT=", "SBATCH_CLUSTERS=", "SBATCH_ARRAY_INX="};
  return {words, input, steady_now() + kLongestCommand, variables};
}

std::string complaint_in(const Subprocess::Ending& ending) {
  Strings lines;
  for (std::string_view rest = ending.errors; !rest.empty();) {
    std::string_view line = trim(take_line(rest));
    if (const std::size_t label = line.find("error: "); label != std::string_view::npos)
      line.remove_prefix(label + 7);
    if (line.starts_with("sbatch: ")) take_until(line, ' ');
    if (!line.empty() && std::ranges::count(lines, line) == 0) lines.emplace_back(line);
  }
  if (lines.empty())
    return ending.status ? fmt::format("exit code {}", *ending.status) : "no answer in time";
  return printable(shorten(join(lines, "; "), kLongestComplaint));
}

news::Unknown no_answer(const std::string& complaint) {
  return {fmt::format("Slurm to answer ({})", complaint)};
}

Strings sbatch_words(const SlurmSpec& spec, const Resources& resources, std::size_t pack) {
  // A job's output goes to the job store. Of two equal options, the last counts.
  Strings words{"sbatch", "--output=/dev/null", "--export=ALL"};
  for (const auto& [option, value] :
       {std::pair{"partition", spec.partition}, {"account", spec.account}, {"qos", spec.qos}}) {
    if (!value.empty()) words.push_back(fmt::format("--{}={}", option, value));
  }
  words.insert(words.end(), spec.sbatch_args.begin(), spec.sbatch_args.end());
  if (resources.cpus > 1) words.push_back(fmt::format("--cpus-per-task={}", resources.cpus));
  if (resources.memory_mib > 0) words.push_back(fmt::format("--mem={}M", resources.memory_mib));
  if (resources.time) {
    // One job gets no margin, so that a timeout which is the partition's limit fits it.
    const Duration time = *resources.time * pack + kTimeToStop * (pack - 1);
    words.push_back(
        fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(time).count()));
  }
  return words;
}

Strings launch_words(const std::string& name, std::size_t tasks) {
  // Retries are holdfast's alone.
  Strings words{"--parsable", "--no-requeue", "--job-name=" + name};
  if (tasks > 1) words.push_back(fmt::format("--array=0-{}", tasks - 1));
  return words;
}

std::string batch_script(const Strings& command, const std::vector<Strings>& tasks) {
  // Not sh, which may drop exported functions such as `module` from the environment.
  std::string script = "#!/bin/bash -p\n";
  // A leader that runs in an array would otherwise pass its own place in that on to a lone job.
  if (tasks.size() == 1) script += "unset SLURM_ARRAY_JOB_ID SLURM_ARRAY_TASK_ID\n";
  script += "case ${SLURM_ARRAY_TASK_ID:-0} in\n";
  for (std::size_t i = 0; i < tasks.size(); ++i)
    script += fmt::format("{}) set -- {} ;;\n", i, join(tasks[i], " "));
  script += "esac\nexec";
  for (const auto& word : command) script += " " + shell_quote(word);
  return script + " \"$@\"\n";
}

bool sleeps_for_room(std::string_view errors) {
  return has_any(errors, {"temporarily unable to accept job", "job queue full"});
}

Submission read_submission(const Subprocess::Ending& ending) {
  using enum Submission::Kind;
  // A site's wrapper may print more, and a federation adds ";cluster".
  for (std::string_view rest = ending.output; !rest.empty();) {
    std::string_view line = trim(take_line(rest));
    if (const std::string_view id = take_until(line, ';'); parse_integer(id))
      return {accepted, std::string{id}};
  }
  const std::string& errors = ending.errors;
  Submission submission{rejected, complaint_in(ending)};
  if (names_submit_limit(errors)) {
    submission.kind = full;
  } else if (has_any(errors, {"Invalid job array specification"})) {
    submission.kind = array_too_large;
  } else if (ending.status == kNotFound || ending.status == kCannotRun ||
             has_any(errors, {"configuration source", "process configuration file"})) {
    submission.kind = broken;
  } else if (ending.status.value_or(0) == 0 || (ending.status > kKilled && ending.status < 255) ||
             errors.empty() || sleeps_for_room(errors) ||
             has_any(lowercase(errors),
                     {"timed out", "unable to contact", "zero bytes", "connection re",
                      "transport endpoint", "authentication", "standby", "temporarily", "i/o error",
                      "unexpected message", "submissions disabled", "inactive or drain",
                      "communication", "try again"})) {
    submission.kind = unknown;
  }
  return submission;
}

std::string task_id(const std::string& job, std::size_t index, std::size_t tasks) {
  return tasks > 1 ? fmt::format("{}_{}", job, index) : job;
}

std::string job_of(std::string_view task) { return std::string{take_until(task, '_')}; }

bool Task::active() const {
  return is_any(state, {"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "SIGNALING",
                        "RESIZING", "STAGE_OUT", "COMPLETING", "REQUEUED", "REQUEUE_HOLD",
                        "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"});
}

bool Task::held_back() const {
  return state == "PENDING" && !is_any(reason, {"None", "Priority", "Resources", "Prolog"});
}

bool Task::can_never_start() const {
  const bool per_job_limit = has_any(reason, {"Max"}) && (has_any(reason, {"PerJob", "PerNode"}));
  // The reason is that of only one of its partitions.
  return state == "PENDING" && !has_any(partition, {","}) &&
         (per_job_limit || is_any(reason, {"PartitionConfig", "PartitionTimeLimit",
                                           "BadConstraints", "DependencyNeverSatisfied"}));
}

std::optional<news::Ended> Task::end() const {
  if (state == "COMPLETED") return news::Ended{.completed = true};
  Failure failure{Reason::lost, fmt::format("Slurm job {} is {}{}", id, state,
                                            reason == "None" ? "" : fmt::format(" ({})", reason))};
  if (state == "TIMEOUT" || state == "DEADLINE") {
    failure.reason = Reason::timeout;
  } else if (state == "OUT_OF_MEMORY") {
    failure.reason = Reason::out_of_memory;
  } else if (!is_any(state, {"FAILED", "CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"})) {
    return std::nullopt;
  }
  return news::Ended{.failure = std::move(failure)};
}

Strings squeue_words(const std::string& id) {
  return {"squeue",
          "--noheader",
          "--all",
          "--array",
          "--states=all",
          "--format=%i|%T|%U|%P|%r|%j",
          id.empty() ? fmt::format("--user={}", getuid()) : "--jobs=" + id};
}

Queue read_queue(std::string_view output) {
  Queue queue;
  while (!output.empty()) {
    std::string_view line = trim(take_line(output));
    Task task{std::string{take_until(line, '|')}};
    task.state = printable(take_until(line, '|'));
    task.ours = parse_integer(take_until(line, '|')) == getuid();
    task.partition = take_until(line, '|');
    task.reason = printable(take_until(line, '|'));
    if (parse_integer(job_of(task.id))) queue.emplace(line, std::move(task));
  }
  return queue;
}

bool says_no_such_job(const Subprocess::Ending& ending) {
  return has_any(ending.errors, {"Invalid job id specified"});
}

Strings sinfo_words(const std::set<std::string>& nodes) {
  return {"sinfo",  "--noheader",     "--all",
          "--Node", "--format=%N|%T", "--nodes=" + join(Strings{nodes.begin(), nodes.end()}, ",")};
}

std::set<std::string> read_answering_nodes(std::string_view output) {
  std::set<std::string> answering;
  while (!output.empty()) {
    std::string_view line = trim(take_line(output));
    const std::string node{take_until(line, '|')};
    // A state has only one mark, and another may hide the star of a node that does not answer.
    const bool marked = !is_word(line, "_");
    if (!has_any(line, {"*", "unknown"}) && !(marked && line.starts_with("down")))
      answering.insert(node);
  }
  return answering;
}

Strings config_words() { return {"scontrol", "show", "config"}; }

std::string read_cluster_name(std::string_view output) {
  while (!output.empty()) {
    std::string_view line = take_line(output);
    if (trim(take_until(line, '=')) == "ClusterName") return std::string{trim(line)};
  }
  return "";
}

}  // namespace holdfast::slurm
