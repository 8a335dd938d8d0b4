#include "cli/project.h"

#include <unistd.h>

#include <algorithm>

#include "cli/cloud.h"
#include "ledger/postgres/move.h"
#include "ledger/sqlite/sqlite_ledger.h"
#include "pipeline/read_file.h"
#include "worker/process_tree.h"

namespace holdfast {

Project::Project(const CommandLine& line)
    : operands_(line.operands),
      settings_(line),
      file_name_(settings_.path("file").value_or("holdfast.yaml")),
      file_path_(real_path(file_name_)),
      state_directory_(real_path(
          settings_.path("state-dir").value_or(path_from(parent_of(file_path_), ".holdfast")))) {
  // A wrong setting is refused at once, whether or not this verb would have used it.
  if (const auto url = ledger_url()) std::ignore = postgres::Address{*url};
  std::ignore = run_options();
  std::ignore = settings_.duration("job-store-timeout");
  std::ignore = settings_.duration("requeue-delay");
}

Project::~Project() = default;

const PipelineFile& Project::file() {
  if (!file_) file_ = read_pipeline_file(file_name_);
  return *file_;
}

SqlLedger& Project::ledger(bool patient) {
  if (ledger_) return *ledger_;
  if (const auto url = ledger_url()) {
    auto shared =
        std::make_unique<PgLedger>(*url, state_directory_, default_store(),
                                   patient ? PgLedger::Start::patient : PgLedger::Start::at_once);
    refuse_to_leave_behind(state_directory_, *shared);
    ledger_ = std::move(shared);
  } else {
    ledger_ = std::make_unique<SqliteLedger>(state_directory_);
  }
  return *ledger_;
}

SqlLedger* Project::existing_ledger() {
  return ledger_ || ledger_url() || SqliteLedger::exists(state_directory_) ? &ledger() : nullptr;
}

std::string Project::ledger_name() {
  return ledger_url() ? ledger().database().name() : state_directory_;
}

RunOptions Project::run_options() const {
  const auto directory = [&](std::string_view name) -> std::optional<std::string> {
    const auto path = settings_.path(name);
    return path ? std::optional{real_path(*path)} : std::nullopt;
  };
  if (in_s3(settings_.text("job-store").value_or(""))) {
    throw settings_.wrong("job-store",
                          "a directory, for local jobs; an executor names its own job_store");
  }
  RunOptions options{.job_store = directory("job-store"),
                     .lock_dir = directory("lock-dir"),
                     .lock_file_prefix = settings_.text("lock-file-prefix"),
                     .slots = settings_.integer("jobs", 1),
                     .keep_going = settings_.boolean("keep-going")};
  if (const auto& prefix = options.lock_file_prefix;
      prefix && (prefix->find('/') != std::string::npos || !is_text(*prefix))) {
    throw settings_.wrong("lock-file-prefix", "the start of a file's name, with no '/'");
  }
  return options;
}

Run Project::request() const {
  Run run{.key = settings_.text("key"),
          .options = run_options(),
          .user = getuid(),
          .created = wall_now()};
  for (const auto& assignment : settings_.all("param")) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
      throw usage_error("-p takes NAME=VALUE, not '{}'", printable(assignment));
    }
    run.params[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return run;
}

Blueprint Project::blueprint() {
  Choice choice{.only = settings_.flag("only"),
                .force = settings_.flag("force"),
                .items = settings_.all("item")};
  if (!std::ranges::all_of(choice.items, is_text)) throw settings_.wrong("item", "UTF-8 text");
  return {file(), file_path_, targets_or_default(file(), operands_), choice};
}

Cloud& Project::cloud() {
  if (!cloud_) cloud_ = std::make_unique<Cloud>();
  return *cloud_;
}

JobStore& Project::job_store(const RunOptions& options, const ExecutorSpec* spec) {
  const std::string path = options.job_store.value_or(default_store());
  if (spec == nullptr) return cloud().local_store(path);
  return cloud().remote_store(spec->job_store.empty() ? path : spec->job_store, spec->region);
}

JobStore& Project::job_store(const Run& run, const Attempt& attempt) {
  const auto spec = attempt.executor_spec();
  const bool elsewhere = ledger().from_elsewhere(attempt);
  return job_store(elsewhere ? attempt.seen_from_elsewhere(run.options) : run.options,
                   spec ? &*spec : nullptr);
}

std::optional<std::string> Project::store_elsewhere(const Run& run, const Attempt& attempt) {
  JobStore& store = job_store(run, attempt);
  if (!ledger().from_elsewhere(attempt) || in_s3(store.location())) return std::nullopt;
  const auto answer = DirectoryStore{store.location()}.get(Part::claim, kStoreIdentity);
  const auto* identity = std::get_if<std::optional<std::string>>(&answer);
  if (identity != nullptr && *identity == attempt.store) return std::nullopt;
  return fmt::format("on {}, in {}", attempt.origin.host, store.location());
}

LockDirectory Project::lock_directory() const { return LockDirectory{state_directory_ + "/locks"}; }

Reporter Project::reporter() {
  return {ledger_.get(), [this, since = steady_now()](const Run& run, const Attempt& attempt) {
            return probe(run, attempt, since);
          }};
}

Reporter::Sighting Project::probe(const Run& run, const Attempt& attempt, Instant since) {
  const bool local = attempt.executor == kLocalExecutor;
  const std::string host = local && ledger().from_elsewhere(attempt) ? attempt.origin.host : "";
  if (store_elsewhere(run, attempt)) return {JobState::unknown, attempt.origin.host};
  if (Presence{presence_path(state_directory_)}.present(mark_of(attempt.token)))
    return {JobState::running};
  JobStore& store = job_store(run, attempt);
  const auto has = [&](Part part) -> std::optional<bool> {
    const auto answer =
        settle(cloud().network, [&](Instant) { return store.get(part, attempt.token, since); });
    const auto* bytes = std::get_if<std::optional<std::string>>(&answer);
    return bytes == nullptr ? std::nullopt : std::optional{bytes->has_value()};
  };
  if (has(Part::receipt) == true) return {JobState::verifying};
  if (has(Part::claim) != false) return {JobState::unknown, host};
  return {local ? JobState::waiting : JobState::submitted};
}

std::string Project::command(const std::string& words) const {
  std::string text = "holdfast " + words;
  for (const std::string_view name : {"file", "config", "state-dir", "ledger"}) {
    if (!settings_.on_command_line(name)) continue;
    text += fmt::format(" {} {}", name == "file" ? "-f" : fmt::format("--{}", name),
                        shell_quote(without_passwords(settings_.text(name).value_or(""))));
  }
  return text;
}

}  // namespace holdfast
