#include "engine/inquiry.h"

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/s3_url.h"
#include "base/variant.h"
#include "engine/judge.h"
#include "engine/reuse.h"
#include "engine/store_link.h"

namespace holdfast {
namespace {

constexpr Duration kStorePollInterval = 1s;
// Enough for a job that can be reached to get through its grace.
constexpr Duration kAssumeDeadAfter = 15s;

constexpr Duration kLongestPulse = 30s;
constexpr Duration kTimeToDiagnose = 10s;
// Where it matters: Slurm says only after its own grace and the site's epilog.
constexpr Duration kTimeToDiagnoseKill = 5min;

Verdict failed(Reason reason, std::string message) {
  return {.outcome = Outcome::failed, .failure = Failure{reason, std::move(message)}};
}

}  // namespace

template <typename T>
const T* Inquiry::take(const Answer<T>& answer) {
  if (const auto* doubt = std::get_if<Doubt>(&answer)) {
    if (doubt->is_pending()) {
      mid_look_ = true;
    } else {
      new_doubt_ = doubt->why;
    }
  }
  return std::get_if<T>(&answer);
}

Inquiry::Inquiry(Subject subject, Machine& machine, JobStore& store, Lane& lane)
    : subject_(std::move(subject)),
      machine_(machine),
      store_(store),
      lane_(lane),
      watched_(!subject_.adopted) {
  if (subject_.adopted) due_ = {};
}

void Inquiry::hear(const News& news) {
  const auto heard = [&](JobState state, const std::string& note) {
    said_ = state;
    note_ = note;
    answered_ = true;
    if (presumed_dead_at_) due_ = {};
    if (state > JobState::deferred && lane_.executor().remote() && !mid_look_) {
      due_ = std::min(due_, machine_.now() + kStorePollInterval);
    }
  };
  match(
      news,
      [&](const news::Held& held) {
        heard(held.full ? JobState::deferred : JobState::waiting, held.what);
      },
      [&](const news::Accepted& accepted) { heard(JobState::submitted, accepted.what); },
      [&](const news::Running& running) { heard(JobState::running, running.note); },
      [&](const news::Unknown& unknown) { heard(JobState::unknown, unknown.why); },
      [&](const news::Deferred&) { ensure(false); },
      [&](const news::Broken& broken) { throw broken.error; },
      [&](const news::Rejected& rejected) {
        rejection_ = rejected.why;
        look_afresh();
      },
      [&](const news::Ended& ended) {
        witness_ = ended;
        look_afresh();
      });
}

void Inquiry::look_afresh() {
  due_ = {};
  mid_look_ = false;
}

void Inquiry::take_back() {
  taking_back_ = true;
  if (state() != JobState::running) due_ = {};
}

void Inquiry::cancel(bool assume_dead) {
  taking_back_ = true;
  cancelling_ = true;
  if (assume_dead && !presumed_dead_at_) presumed_dead_at_ = machine_.now() + kAssumeDeadAfter;
  due_ = {};
}

std::optional<Verdict> Inquiry::look() {
  const Instant now = machine_.now();
  if (!std::exchange(mid_look_, false)) look_began_ = now;
  new_doubt_.reset();
  const bool afar = !subject_.host.empty() && (!lane_.executor().remote() || !in_own_store());
  std::optional<Verdict> verdict = afar ? investigate_from_afar() : investigate();
  looked_ = looked_ || !mid_look_;
  if (!mid_look_ || new_doubt_) doubt_ = new_doubt_;
  if (verdict) {
    const bool by_our_stop = !receipt_ || receipt_->stop == Stop::request;
    if (cancelling_ && by_our_stop && verdict->outcome == Outcome::failed && !subject_.earlier) {
      verdict->outcome = Outcome::cancelled;
      verdict->failure.reset();
    }
    return verdict;
  }
  // A job that its executor can still reach is stopped for real, whatever ails the store.
  const bool beyond_reach = state() == JobState::unknown && (answered_ || witness_ || !watched_);
  if (presumed_dead_at_ && (beyond_reach || now >= *presumed_dead_at_)) {
    abandon();
    return Verdict{.outcome = Outcome::cancelled,
                   .warnings = {"its end was not confirmed: it was assumed dead"}};
  }

  const bool polling =
      doubt_ || out_of_sight_ || patience_ || presumed_dead_at_ || lane_.executor().remote();
  due_ = polling ? now + kStorePollInterval : kNever;
  if (patience_ && patience_->until > look_began_ && !mid_look_)
    due_ = std::min(due_, patience_->until);
  return std::nullopt;
}

bool Inquiry::in_own_store() {
  if (store_matches_) return true;
  const bool remote = lane_.executor().remote();
  const auto answer = remote ? store_.get(Part::claim, kStoreIdentity, look_began_)
                             : store_.get(Part::params, subject_.params, look_began_);
  const auto* found = take(answer);
  return store_matches_ =
             found != nullptr && (remote ? *found == subject_.store : found->has_value());
}

std::optional<Verdict> Inquiry::investigate_from_afar() {
  if (in_own_store() && (receipt_ || read_receipt()) && (receipt_ || !subject_.earlier) &&
      find_owner()) {
    if (receipt_ && receipt_->owner == owner_) {
      if (auto verdict = judge(*receipt_)) return verdict;
    } else if (owner_ == kFence && !receipt_ && bad_receipt_.empty()) {
      return Verdict{};
    }
  }
  out_of_sight_ = !mid_look_ || out_of_sight_;
  return mid_look_ ? std::nullopt : subject_.earlier;
}

std::optional<Verdict> Inquiry::investigate() {
  out_of_sight_ = false;
  // A store that cannot be read must not keep a job from being watched, or stopped.
  const bool readable = receipt_ || read_receipt();
  if (receipt_ && receipt_->owner == claimant_) owner_ = claimant_;
  const bool must_know_owner =
      receipt_ ||
      (!subject_.earlier && (witness_ || rejection_ || cancelling_ ||
                             (taking_back_ && said_ != JobState::running && !claimed())));
  const bool known = !must_know_owner || find_owner();
  if (readable && known) {
    if (receipt_ && receipt_->owner != owner_) {
      bad_receipt_ = "its receipt is from another worker";
      receipt_.reset();
    }
    if (receipt_) return judge(*receipt_);
    if (subject_.earlier) return subject_.earlier;
    if (owner_ == kFence) {
      if (auto verdict = judge_fenced()) return verdict;
    } else if (witness_ && witness_->owner == owner_) {
      return judge_silence(*witness_);
    } else if (witness_ || rejection_) {
      // That was a twin, or the executor looked before the claim was made.
      witness_.reset();
      rejection_.reset();
      watched_ = false;
    }
  }
  if (subject_.earlier) return std::nullopt;
  if (lane_.executor().remote()) read_claim();
  keep_watch();
  return std::nullopt;
}

bool Inquiry::read_receipt() {
  const auto answer = store_.get(Part::receipt, subject_.ticket.token, look_began_);
  const auto* bytes = take(answer);
  if (bytes == nullptr || !*bytes) return bytes != nullptr;
  receipt_ = Receipt::decode(**bytes);
  if (!receipt_) {
    bad_receipt_ = "its receipt is damaged";
  } else if (receipt_->token != subject_.ticket.token || receipt_->version != subject_.version) {
    bad_receipt_ = "its receipt is for another version";
    receipt_.reset();
  }
  return true;
}

bool Inquiry::find_owner() {
  if (owner_) return true;
  const auto answer = store_.claim(subject_.ticket.token, kFence, look_began_);
  if (const auto* owner = take(answer)) owner_ = claimant_ = *owner;
  return owner_.has_value();
}

std::optional<Verdict> Inquiry::judge(const Receipt& receipt) {
  Verdict verdict = verdict_from(receipt);
  if (verdict.outcome != Outcome::succeeded) return diagnose(std::move(verdict), receipt);
  const Executor& executor = lane_.executor();
  for (const OutputState& output : receipt.outputs) {
    const bool object = in_s3(output.path);
    if (!object && !executor.shares_files()) {
      fingerprint(verdict.outputs, output.path, output);
      continue;
    }
    const auto answer = machine_.look_at(
        object ? output.path : path_from(subject_.directory, output.path), look_began_);
    const OutputState* seen = take(answer);
    // Its end is certain, and a cancel waits for no more than that.
    if (seen == nullptr && cancelling_ && new_doubt_)
      return Verdict{.outcome = Outcome::cancelled,
                     .warnings = {"its outputs could not be verified: " + *new_doubt_}};
    if (seen == nullptr) return std::nullopt;
    std::string wrong = discrepancy(output, *seen, !executor.remote());
    fingerprint(verdict.outputs, output.path,
                output.kind == OutputState::Kind::unchecked ? *seen : output);
    if (wrong.empty()) continue;
    // They may be on a disk that only its own host has.
    if (!subject_.host.empty() && !executor.remote()) return std::nullopt;
    if (!out_of_patience("its outputs to show", lane_.store_lag())) return std::nullopt;
    verdict.outcome = Outcome::failed;
    verdict.failure = {Reason::missing_output, std::move(wrong)};
    break;
  }
  return verdict;
}

// To a worker, a scheduler's limit on time or memory looks like any other signal.
std::optional<Verdict> Inquiry::diagnose(Verdict verdict, const Receipt& receipt) {
  const Reason reason = verdict.failure.value().reason;
  const bool killed = receipt.stop == Stop::request || receipt.signal == SIGKILL ||
                      receipt.exit_code == 128 + SIGKILL;
  // After any other end, the rest of a pack goes on, and what the executor says is of them.
  const bool worth_asking =
      (reason == Reason::exit || reason == Reason::signal) && (killed || subject_.ticket.pack == 1);
  if (!worth_asking || cancelling_ || subject_.earlier || !lane_.executor().diagnoses())
    return verdict;
  if (!witness_ || witness_->owner != owner_) {
    if (!std::exchange(diagnosing_, true) || watched_as_ != owner_) watched_ = false;
    keep_watch();
    if (!out_of_patience("its executor to say why it failed",
                         killed || subject_.ticket.resources.memory_mib > 0 ? kTimeToDiagnoseKill
                                                                            : kTimeToDiagnose))
      return std::nullopt;
  } else if (const auto& said = witness_->failure;
             said && (said->reason == Reason::timeout || said->reason == Reason::out_of_memory)) {
    verdict.failure = said;
  } else if (said && receipt.stop == Stop::request) {
    verdict.failure->message += fmt::format(", and {}", said->message);
  }
  return verdict;
}

std::optional<Verdict> Inquiry::judge_silence(const news::Ended& witness) {
  if (lane_.executor().remote()) {
    const auto answer = store_.get(Part::pulse, subject_.ticket.token, look_began_);
    const auto* pulse = take(answer);
    if (pulse == nullptr) return std::nullopt;
    if (std::exchange(pulse_, *pulse) != *pulse) patience_.reset();
  }
  const Duration lag = std::max(lane_.store_lag(), pulse_ ? kLongestPulse : 0s);
  if (!out_of_patience(pulse_ ? "its worker to finish stopping it" : "its receipt", lag))
    return std::nullopt;
  const std::string silence =
      bad_receipt_.empty() ? "the job store shows no receipt" : bad_receipt_;
  if (!witness.failure) return failed(Reason::partition, "it ended well, but " + silence);
  return Verdict{.outcome = Outcome::failed, .failure = witness.failure, .warnings = {silence}};
}

// The fence shows that it never started, unless an earlier claim could have vanished.
std::optional<Verdict> Inquiry::judge_fenced() {
  // Its worker must have been looking at another store.
  if (witness_ && witness_->completed) return judge_silence(*witness_);
  const auto answer = store_identity(store_, machine_, look_began_);
  const std::string* identity = take(answer);
  if (identity == nullptr) return std::nullopt;
  if (*identity != subject_.store) {
    if (!witness_ && !rejection_) return std::nullopt;
    return failed(Reason::lost, "the job store was emptied or replaced, and it may have run");
  }
  if (!bad_receipt_.empty()) return failed(Reason::lost, "its claim is gone, and " + bad_receipt_);
  if (witness_ && witness_->claim_may_be_lost) {
    return failed(Reason::lost, "the machine restarted, and it may have run");
  }
  if (!witness_) abandon();
  if (rejection_) return failed(Reason::rejected, *rejection_);
  Verdict verdict;
  if (witness_ && !witness_->blameless && !subject_.adopted && !taking_back_) {
    verdict.failure = witness_->failure.value_or(Failure{Reason::lost, "its worker left early"});
  }
  return verdict;
}

// Without fencing, since the attempt may still be in its executor's queue.
void Inquiry::read_claim() {
  if (!claimant_.empty()) return;
  const auto answer = store_.get(Part::claim, subject_.ticket.token, look_began_);
  if (const auto* claim = take(answer)) claimant_ = claim->value_or("");
}

void Inquiry::keep_watch() {
  if (!watched_ || (claimed() && watched_as_ && claimant_ != watched_as_)) {
    read_claim();
    watched_as_ = claimant_;
    lane_.watch(subject_.ticket, *watched_as_, subject_.slots);
    watched_ = true;
    stop_sent_ = false;
  }
  if (cancelling_ && !mid_look_ && !std::exchange(stop_sent_, true))
    lane_.stop(subject_.ticket.token);
}

void Inquiry::abandon() {
  if (!std::exchange(watched_, true)) lane_.watch(subject_.ticket, claimant_, subject_.slots);
  lane_.abandon(subject_.ticket.token);
}

bool Inquiry::out_of_patience(std::string what, Duration lag) {
  if (!patience_ || patience_->wait.what != what) {
    patience_ = {look_began_ + lag, {std::move(what), machine_.time() + lag}};
  }
  return look_began_ >= patience_->until;
}

bool Inquiry::settled() const {
  if (doubt_ || out_of_sight_) return true;
  if (patience_) return !diagnosing_ || answered_;
  return answered_ && looked_ && !receipt_ && !witness_;
}

JobState Inquiry::state() const {
  const bool seems_well = said_ != JobState::unknown && answered_ && !witness_ && !receipt_;
  if (out_of_sight_ || (doubt_ && !seems_well)) return JobState::unknown;
  if (patience_) return JobState::verifying;
  return said_ <= JobState::submitted && claimed() ? JobState::running : said_;
}

Wait Inquiry::wait() const {
  if (out_of_sight_) return {word_from(subject_.host)};
  if (doubt_) return {fmt::format("an answer ({})", *doubt_)};
  if (patience_) return patience_->wait;
  const std::string note = state() == said_ ? note_ : "";
  return {cancelling_ && note.empty() ? "its processes to stop" : note};
}

}  // namespace holdfast
