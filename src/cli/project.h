#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/settings.h"
#include "engine/draft.h"
#include "ledger/sql_ledger.h"
#include "locks/lock_directory.h"
#include "ports/job_store.h"
#include "report/run_report.h"

namespace holdfast {

class Cloud;

// What every verb starts from: its settings, the pipeline file and the state beside it. Nothing is
// read or made until it is asked for.
class Project {
 public:
  explicit Project(const CommandLine& line);
  ~Project();

  [[nodiscard]] const Strings& operands() const { return operands_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] bool json() const { return settings_.flag("json"); }
  [[nodiscard]] bool quiet() const { return settings_.flag("quiet"); }

  // As the user named it, and from the root.
  [[nodiscard]] const std::string& file_name() const { return file_name_; }
  [[nodiscard]] const std::string& file_path() const { return file_path_; }
  const PipelineFile& file();

  [[nodiscard]] const std::string& state_directory() const { return state_directory_; }
  // Makes it if need be. If it is `patient`, it waits for a database that is not up.
  SqlLedger& ledger(bool patient = false);
  // Nothing for SQLite.
  [[nodiscard]] std::optional<std::string> ledger_url() const { return settings_.text("ledger"); }
  [[nodiscard]] std::string default_store() const { return state_directory_ + "/store"; }
  // Null if there is none.
  SqlLedger* existing_ledger();
  // For messages.
  std::string ledger_name();
  // Drops the open transaction and, with it, this process's life as a leader.
  void close_ledger() { ledger_.reset(); }

  // The options that stay with a run, as far as they are set.
  [[nodiscard]] RunOptions run_options() const;
  // A new run as this command asks for it.
  [[nodiscard]] Run request() const;
  // What it is to do: the operands, as --only, --item and --force have them.
  Blueprint blueprint();
  Cloud& cloud();
  // The store of a run's jobs on `spec`, or of its local ones if that is null.
  JobStore& job_store(const RunOptions& options, const ExecutorSpec* spec = nullptr);
  JobStore& job_store(const Run& run, const Attempt& attempt);
  // "on etl1, in /srv/store" if the attempt's job store is one that only another host has.
  std::optional<std::string> store_elsewhere(const Run& run, const Attempt& attempt);
  [[nodiscard]] LockDirectory lock_directory() const;
  Reporter reporter();

  // "holdfast <words>", with what it takes to find this project from where the user stands.
  [[nodiscard]] std::string command(const std::string& words) const;

 private:
  Reporter::Sighting probe(const Run& run, const Attempt& attempt, Instant since);

  Strings operands_;
  Settings settings_;
  std::string file_name_;
  std::string file_path_;
  std::string state_directory_;
  std::optional<PipelineFile> file_;
  std::unique_ptr<SqlLedger> ledger_;
  std::unique_ptr<Cloud> cloud_;
};

}  // namespace holdfast
