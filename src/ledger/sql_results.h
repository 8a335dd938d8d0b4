#pragma once

#include "ledger/sql_runs.h"

namespace holdfast {

class SqlResults final : public ResultBook {
 public:
  SqlResults(Database& database, const SqlRuns& runs) : db_(database), runs_(runs) {}

  void record(const std::string& file, const Attempt& attempt) override;
  void record_fact(const std::string& file, const JobKey& action, const Fact& fact) override;
  void keep(const std::string& file) override;
  std::optional<Result> find(const std::string& file, const std::string& action,
                             const std::string& item, std::int64_t place) override;
  Moment latest(const std::string& file, const std::string& action,
                const std::optional<std::string>& item) override;
  std::vector<Params> values(const std::string& file, const std::string& action,
                             const std::optional<std::string>& item, std::int64_t params) override;
  bool any_values(const std::string& file, const std::string& action) override;
  std::set<std::pair<std::string, std::int64_t>> unsettled(const std::string& action,
                                                           RunId own) override;

 private:
  std::int64_t id_of(const std::string& file);

  Database& db_;
  const SqlRuns& runs_;
  std::pair<std::string, std::int64_t> last_file_;
};

}  // namespace holdfast
