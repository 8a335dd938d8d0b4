#pragma once

#include <map>
#include <set>

#include "executors/slurm/commands.h"

namespace holdfast::slurm {

// One task of one sbatch. A job's name is its identity, since ids come round again.
struct Place {
  std::string name;
  // "12" or "12_3".
  std::string id;

  auto operator<=>(const Place&) const = default;
};

// Follows our attempts in Slurm's queue, with one squeue for all of them. Results come through the
// job store, so that is only to notice an end with none.
class QueueWatch {
 public:
  QueueWatch(Duration poll_interval, std::vector<Report>& reports)
      : poll_interval_(poll_interval), reports_(reports) {}

  // An attempt that Slurm has accepted. It is number `position`, from 0, of `sharing` in its task.
  // Nothing is said of one that is `adopted` before the next listing.
  void track(const Token& token, const Place& place, std::size_t position, std::size_t sharing,
             bool adopted);
  // An attempt that a worker has claimed.
  void watch(const Token& token, const std::string& owner);
  // The attempt should not go on. A task is cancelled once that has been said of all that it was
  // given, so never if one of a pack has ended by itself.
  void stop(const Token& token);
  void cancel(const Place& place);
  void forget(const Token& token);
  void tick();

  // The queue as an squeue that began at or after `instant` showed it; null until there is one.
  const Queue* since(Instant instant);
  // Why the last command failed; empty if it did not.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  // The tasks that have attempts left, or had a moment ago.
  [[nodiscard]] int queued() const;
  // Empty if it is not followed.
  [[nodiscard]] Place place_of(const Token& token) const;
  [[nodiscard]] bool has_job(const std::string& name) const;
  [[nodiscard]] bool busy() const { return !tracked_.empty() || !to_cancel_.empty(); }

 private:
  struct Tracked {
    Place place;
    bool packed_behind = false;
    // Empty until the engine has read its claim.
    std::string owner;
    Instant since;
    bool stopped = false;
    // Whether its id has been listed ever since it was known to be its own. A job can be renamed,
    // but no id is given out again while it is in use.
    bool id_certain = false;
    // How it ended, if that holds unless its node is merely cut off.
    std::optional<news::Ended> unconfirmed;
    bool ended = false;
    // The gist of the last report: empty for accepted, and nothing before the first.
    std::optional<std::string> said;
  };
  struct Allocation {
    int attempts = 0;
    // Those, in any leader's hands, that have not been stopped; nothing if that is not known.
    std::optional<std::size_t> wanted;
  };
  enum class Question : std::uint8_t { queue, job, cluster, nodes };

  void move(Tracked& tracked, const Place& place);
  void ask_next();
  void take_answer(const Subprocess::Ending& ending);
  void take_word_on_job(const Subprocess::Ending& ending);
  void absorb();
  void report_on(const Token& token, Tracked& tracked, const Task& task);
  void conclude_missing(const Token& token, Tracked& tracked);
  void presume_ended(const Token& token, Tracked& tracked, news::Ended end);
  void confirm_ends(const std::set<std::string>& answering);
  void say(const Token& token, Tracked& tracked, const std::string& gist, News news);
  void say_ended(const Token& token, Tracked& tracked, news::Ended end);
  void cancel_listed();
  void await_scancel();

  Duration poll_interval_;
  std::vector<Report>& reports_;
  std::map<Token, Tracked> tracked_;
  std::map<Place, Allocation> allocations_;
  std::multiset<Instant> vacated_;

  // One question at a time is put to the controller.
  std::optional<Subprocess> command_;
  Question question_ = Question::queue;
  Instant asked_;
  Instant wanted_since_ = kNever;
  Instant rest_until_;
  int failures_ = 0;
  std::string trouble_;

  Queue queue_;
  std::optional<Instant> listed_at_;
  // Jobs, by name, that a listing lacked whole, and their ids. Only the controller's word that it
  // has no such job counts.
  std::map<std::string, std::string> doubted_;
  std::set<std::string> nodes_to_ask_;
  std::optional<std::string> cluster_name_;

  // Since when.
  std::map<Place, Instant> to_cancel_;
  std::vector<Place> being_cancelled_;
  int failed_cancels_ = 0;
  // Whether the latest listing has yet to be searched for them.
  bool listing_unused_ = false;
  std::optional<Subprocess> scancel_;
};

}  // namespace holdfast::slurm
