#pragma once

#include <string>

#include "ledger/database.h"
#include "ledger/run_memory.h"
#include "ports/ledger.h"

namespace holdfast {

class SqlRuns final : public RunBook {
 public:
  // Pipeline files in `project` are stored by name alone, so that it can be moved with its state.
  SqlRuns(Database& database, std::function<bool(LeaderId)> alive, std::string project)
      : db_(database), alive_(std::move(alive)), project_(std::move(project)) {}

  RecipeId add_recipe(const Recipe& recipe) override;
  std::string plan(RecipeId recipe) override;
  RunId add(const Run& run) override;
  void update(const Run& run) override;
  std::optional<Run> find(RunId id) override;
  std::vector<RunId> select(const RunFilter& filter) override;
  std::vector<UnderWay> under_way() override;
  std::optional<Rank> first_due(const std::set<RecipeId>& except, bool only_remote) override;
  void set_due(RunId id, Due due) override;
  RunId make_due_again(RunId after, std::size_t most) override;
  bool any_queued() override;
  bool any_served_left() override;
  void add_key(const KeyUse& use) override;
  std::optional<KeyUse> find_key(const std::string& key) override;
  void retract(RunId id) override;
  std::size_t forget_ended_before(Time time, std::size_t most) override;
  Strings job_stores() override;
  RunId last_id() override;

  std::vector<Bookmark> bookmarks(const std::string& file) override;
  void set_bookmarks(const std::string& file, const std::vector<Bookmark>& bookmarks) override;

  // Whether the run has not ended, and names this leader. It begins a transaction.
  bool led_by(RunId id, LeaderId leader);
  // Makes a queued run due.
  void call(RunId id);
  [[nodiscard]] std::string stored_path(const std::string& file) const;

 private:
  // Before runs or recipes are deleted.
  void keep_ids();
  Run read_run(Rows& rows) const;
  // The recipe and rank of the first run that is due.
  std::optional<std::pair<RecipeId, Rank>> head();
  std::optional<Run> read(RunId id);
  void collect(const RunFilter& filter, Rows rows, std::vector<RunId>& ids);

  Database& db_;
  std::function<bool(LeaderId)> alive_;
  RunMemory memory_{db_};
  std::string project_;
};

}  // namespace holdfast
