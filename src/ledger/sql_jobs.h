#pragma once

#include "ledger/database.h"
#include "ledger/sql_runs.h"
#include "ports/ledger.h"

namespace holdfast {

class SqlJobs final : public JobBook {
 public:
  SqlJobs(Database& database, SqlRuns& runs) : db_(database), runs_(runs) {}

  bool led_by(RunId run, LeaderId leader) override { return runs_.led_by(run, leader); }
  void save(const Job& job) override;
  void add_attempt(const Attempt& attempt) override;
  void update_attempt(const Attempt& attempt) override;
  bool is_open(const Attempt& attempt) override;
  void save_lines(RunId run, const std::string& action, const std::string& path,
                  std::string_view text) override;
  void await(Rank run, const Strings& actions) override;
  std::vector<RunId> awaiting_before(const std::string& action, Rank rank) override;
  void reopen(RunId run) override;
  std::optional<std::string> lines(RunId run, const std::string& action,
                                   const std::string& path) override;
  void forget_reused(RunId run) override;
  void redo(RunId run, const Strings& actions) override;
  std::vector<Params> values(RunId run, const std::string& action,
                             const std::optional<std::string>& item) override;
  bool any(RunId run) override;
  std::optional<Job> find(const JobKey& key) override;
  std::vector<std::optional<Job>> find_each(RunId run, const std::string& action,
                                            std::span<const std::string> items) override;
  std::vector<Attempt> one_for_each_store(RunId run) override;
  void each(RunId run, const std::string& action, const std::function<void(Job)>& visit) override;
  void each_item(RunId run, const std::string& action,
                 const std::function<void(const std::string&)>& visit) override;
  std::vector<Attempt> open_attempts(RunId run) override;
  std::vector<Attempt> attempts(const JobKey& key) override;
  std::vector<RunId> in_flight(const std::string& action) override;
  Strings remote_sites() override;

 private:
  Database& db_;
  SqlRuns& runs_;
};

}  // namespace holdfast
