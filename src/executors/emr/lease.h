#pragma once

#include <optional>
#include <string>

#include "executors/emr/step_watch.h"

namespace holdfast::emr {

// The value of a cluster's lock tag, as mrjob writes it.
struct Lock {
  std::string key;
  Time expiry;

  // Nothing for a tag of any other shape, which locks nothing.
  static std::optional<Lock> parse(std::string_view value);
  // The lock on the cluster when it was described, by EMR's clock; nothing if none was in force.
  static std::optional<Lock> on(const aws::Cluster& cluster);
  [[nodiscard]] std::string text() const;
};

// A lock, and until when its holder may act on it.
struct Term {
  std::string value;
  Instant until;

  // The one that `key` would get from a request that left at `asked`, and was answered at `date`.
  static Term from(const std::string& key, Instant asked, Time date);
};

// The right to add steps to one pooled cluster, or to end it.
//
// Tags have no compare-and-set, so this is mrjob's protocol. See that nobody has the lock; write
// ours within 5 s of having asked; pause for 10 s, in which any rival that saw the same has written
// its own; and see ours still there within 20 s. The term ends 60 s after the first look. It is
// safe so long as every write lands within its 5 s, and whoever misses a deadline gives up.
class Lease {
 public:
  // `key` names this holder among all, with no space. `retry` is the longest to wait before looking
  // again at a cluster that could not be had.
  Lease(ClusterFacts& facts, std::string key, Duration retry)
      : facts_(facts), key_(std::move(key)), retry_(retry) {}

  // We started the cluster, with this lock on it.
  void inherit(Term term);
  // While it is wanted, takes the lease, and extends it with no pause. Otherwise gives it back.
  void tick(bool wanted);
  // Gives it back, and leaves it to others for a while.
  void yield(Duration how_long) { not_before_ = facts_.emr.now() + how_long; }

  // Whether there is time for a request, which must leave by until().
  [[nodiscard]] bool held() const;
  [[nodiscard]] Instant until() const { return term_.until; }
  [[nodiscard]] bool being_taken() const {
    return stage_ == Stage::tagging || stage_ == Stage::pausing;
  }
  // False while somebody else is known to have it, or we must stand back.
  [[nodiscard]] bool obtainable() const { return facts_.emr.now() >= not_before_; }
  // Whether tick(false) has nothing left to do.
  [[nodiscard]] bool settled() const {
    return stage_ == Stage::free || (stage_ == Stage::held && frozen_);
  }
  // Who had it at the last look, if that kept us out.
  [[nodiscard]] const std::string& rival() const { return rival_; }
  // Why EMR would not let us tag it, until we try again.
  [[nodiscard]] const aws::Failure* refusal() const {
    return refusal_ && !obtainable() ? &*refusal_ : nullptr;
  }

 private:
  enum class Stage : std::uint8_t { free, tagging, pausing, held, extending, releasing };

  // A description that is new enough to write a tag on; null until there is one.
  const aws::Cluster* look();
  void begin();
  void await_tag();
  void check();
  void keep(bool wanted);
  void write_tag(const aws::Cluster& cluster, Instant deadline);
  void give_up(Duration stand_back);

  ClusterFacts& facts_;
  std::string key_;
  Duration retry_;

  Stage stage_ = Stage::free;
  Term term_;
  // What is being written, and when the look behind it was asked for.
  Term proposed_;
  Instant began_;
  // From when a description must show term_.
  Instant shown_from_;
  // The tag may or may not have been changed, so it is left to run out.
  bool frozen_ = false;
  std::optional<Instant> looking_since_;
  Instant not_before_;
  aws::Call<aws::Nothing> write_;
  std::string rival_;
  std::optional<aws::Failure> refusal_;
};

}  // namespace holdfast::emr
