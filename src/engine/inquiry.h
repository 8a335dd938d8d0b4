#pragma once

#include <optional>
#include <string>

#include "engine/lane.h"
#include "ports/exchange.h"
#include "ports/job_store.h"

namespace holdfast {

// Finds out what became of one attempt that may have been handed over.
//
// A receipt decides, if it is for this version and from the claim's owner. The executor is only the
// witness of an end without one, and only for the claim's owner. An attempt that nobody has claimed
// is fenced before it is called withdrawn. No answer is ever drawn from a read that failed.
class Inquiry {
 public:
  struct Subject {
    Ticket ticket;
    int version = 0;
    // The identity of the store that it was issued in.
    std::string store;
    int slots = 1;
    // Where its outputs are.
    std::string directory;
    // Whether an earlier leader issued it.
    bool adopted = false;
    // The verdict that stands unless a receipt has turned up since.
    std::optional<Verdict> earlier;
    // Where it was issued, if that was another host or state directory, and the name that its
    // parameters were put under there.
    std::string host;
    std::string params;
  };

  Inquiry(Subject subject, Machine& machine, JobStore& store, Lane& lane);

  void hear(const News& news);
  // Withdraws it, unless it has started.
  void take_back();
  // Withdraws it or stops it. With `assume_dead`, an end that cannot be confirmed is taken on
  // trust.
  void cancel(bool assume_dead);

  // When look() next has something to do.
  [[nodiscard]] Instant due() const { return due_; }
  // Never blocks. A look that awaits the store goes on at the next call.
  std::optional<Verdict> look();
  [[nodiscard]] bool mid_look() const { return mid_look_; }

  [[nodiscard]] JobState state() const;
  [[nodiscard]] Wait wait() const;
  // Whether there has been any answer at all about it.
  [[nodiscard]] bool answered() const {
    return answered_ || out_of_sight_ || doubt_ || patience_ || claimed();
  }
  // Whether all that can be learnt of it without waiting has been.
  [[nodiscard]] bool settled() const;
  // Whether a worker is known to have claimed it.
  [[nodiscard]] bool claimed() const { return !claimant_.empty() && claimant_ != kFence; }
  [[nodiscard]] bool adopted() const { return subject_.adopted; }
  [[nodiscard]] bool cancelling() const { return cancelling_; }
  [[nodiscard]] const std::optional<Receipt>& receipt() const { return receipt_; }

 private:
  struct Patience {
    Instant until;
    Wait wait;
  };

  std::optional<Verdict> investigate();
  // For an attempt from elsewhere: whether the store at hand is the one that it was issued in.
  bool in_own_store();
  // For one of which only the store can tell, if even that can: its executor is another host.
  std::optional<Verdict> investigate_from_afar();
  // Null, with the doubt noted, if there is no answer.
  template <typename T>
  const T* take(const Answer<T>& answer);
  // Makes the next look a new one, and due at once.
  void look_afresh();
  // These two are false if the store gives no answer.
  bool read_receipt();
  bool find_owner();
  std::optional<Verdict> judge(const Receipt& receipt);
  std::optional<Verdict> diagnose(Verdict verdict, const Receipt& receipt);
  std::optional<Verdict> judge_silence(const news::Ended& witness);
  std::optional<Verdict> judge_fenced();
  void read_claim();

  void keep_watch();
  void abandon();
  // Starts a wait of `lag`, and says whether a read begun in this look came after it.
  bool out_of_patience(std::string what, Duration lag);

  Subject subject_;
  Machine& machine_;
  JobStore& store_;
  Lane& lane_;

  Instant due_ = kNever;
  Instant look_began_;
  bool mid_look_ = false;
  // Whether any look has come to its end.
  bool looked_ = false;
  // What went wrong in this look so far.
  std::optional<std::string> new_doubt_;
  // The executor's last word.
  JobState said_ = JobState::submitted;
  std::string note_;
  bool answered_ = false;
  bool watched_;
  // The owner that the executor was told of, if it was asked to watch.
  std::optional<std::string> watched_as_;
  std::optional<news::Ended> witness_;
  std::optional<std::string> rejection_;

  // Who the claim was seen to name, without fencing.
  std::string claimant_;
  std::optional<std::string> owner_;
  std::optional<Receipt> receipt_;
  std::optional<std::string> pulse_;
  // Why a receipt that is there does not count.
  std::string bad_receipt_;
  std::optional<std::string> doubt_;
  std::optional<Patience> patience_;

  bool diagnosing_ = false;
  bool store_matches_ = false;
  // Nothing can be learnt of it from here.
  bool out_of_sight_ = false;
  bool taking_back_ = false;
  bool cancelling_ = false;
  bool stop_sent_ = false;
  std::optional<Instant> presumed_dead_at_;
};

}  // namespace holdfast
