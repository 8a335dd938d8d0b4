#pragma once

#include "ledger/database.h"
#include "ledger/sql_runs.h"
#include "ports/ledger.h"

namespace holdfast {

class SqlLocks final : public LockBook {
 public:
  SqlLocks(Database& database, SqlRuns& runs) : db_(database), runs_(runs) {}

  std::optional<Tenure> tenure(const std::string& name) override;
  std::optional<Rank> first_in_line(const std::string& name, bool served_too) override;
  Strings awaited_by(RunId run) override;
  std::vector<LockSummary> summary() override;
  void hold(RunId run, const Strings& names, Time now) override;
  void line_up(const Run& run, const Strings& names) override;
  void leave_lines(RunId run) override;
  void release(RunId run) override;

 private:
  std::optional<Rank> first_of_kind(const std::string& name, bool served);
  void call_next(const Strings& names);

  Database& db_;
  SqlRuns& runs_;
};

}  // namespace holdfast
