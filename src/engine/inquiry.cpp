#include "engine/inquiry.h"

#include <algorithm>

#include "base/variant.h"
#include "engine/judge.h"

namespace holdfast {
namespace {

constexpr Duration kStorePollInterval = 1s;
// Enough for a job that can be reached to get through its grace.
constexpr Duration kAssumeDeadAfter = 15s;

Verdict failed(Reason reason, std::string message) {
  return {.outcome = Outcome::failed, .failure = Failure{reason, std::move(message)}};
}

}  // namespace

Answer<std::string> store_identity(JobStore& store, Machine& machine) {
  return store.claim(kStoreIdentity, fmt::format("{:016x}", machine.random()));
}

Inquiry::Inquiry(Subject subject, Machine& machine, JobStore& store, Lane& lane)
    : subject_(std::move(subject)),
      machine_(machine),
      store_(store),
      lane_(lane),
      watched_(!subject_.adopted) {
  if (subject_.adopted) {
    due_ = {};
  } else if (lane_.executor().remote()) {
    due_ = machine_.now() + kStorePollInterval;
  }
}

void Inquiry::hear(const News& news) {
  const auto heard = [&](JobState state, const std::string& note) {
    said_ = state;
    note_ = note;
    answered_ = true;
    if (presumed_dead_at_) due_ = {};
  };
  match(
      news, [&](const news::Accepted&) { heard(JobState::submitted, "its executor to start it"); },
      [&](const news::Running& running) { heard(JobState::running, running.note); },
      [&](const news::Unknown& unknown) { heard(JobState::unknown, unknown.why); },
      [&](const news::Deferred&) { ensure(false); },
      [&](const news::Broken& broken) { throw broken.error; },
      [&](const news::Rejected& rejected) {
        rejection_ = rejected.why;
        due_ = {};
      },
      [&](const news::Ended& ended) {
        witness_ = ended;
        due_ = {};
      });
}

void Inquiry::take_back() {
  taking_back_ = true;
  if (said_ != JobState::running) due_ = {};
}

void Inquiry::cancel(bool assume_dead) {
  taking_back_ = true;
  cancelling_ = true;
  if (assume_dead && !presumed_dead_at_) presumed_dead_at_ = machine_.now() + kAssumeDeadAfter;
  due_ = {};
}

std::optional<Verdict> Inquiry::look() {
  look_began_ = machine_.now();
  doubt_.reset();
  std::optional<Verdict> verdict = investigate();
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
  if (presumed_dead_at_ && (beyond_reach || look_began_ >= *presumed_dead_at_)) {
    lane_.stop(subject_.ticket.token);
    return Verdict{.outcome = Outcome::cancelled,
                   .warnings = {"its end was not confirmed: it was assumed dead"}};
  }

  const bool polling = doubt_ || patience_ || presumed_dead_at_ || lane_.executor().remote();
  due_ = polling ? look_began_ + kStorePollInterval : kNever;
  if (patience_ && patience_->until > look_began_) due_ = std::min(due_, patience_->until);
  return std::nullopt;
}

std::optional<Verdict> Inquiry::investigate() {
  if (rejection_) return failed(Reason::rejected, *rejection_);
  // A store that cannot be read must not keep a job from being watched, or stopped.
  const bool readable = receipt_ || read_receipt();
  const bool must_know_owner =
      receipt_ || (!subject_.earlier &&
                   (witness_ || cancelling_ || (taking_back_ && said_ != JobState::running)));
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
    } else if (witness_) {
      // That was a twin, or the executor looked before the claim was made.
      witness_.reset();
      watched_ = false;
    }
  }
  if (!subject_.earlier) keep_watch();
  return std::nullopt;
}

bool Inquiry::read_receipt() {
  const auto answer = store_.get(Part::receipt, subject_.ticket.token);
  if (const auto* doubt = std::get_if<Doubt>(&answer)) {
    doubt_ = doubt->why;
    return false;
  }
  const auto& bytes = std::get<std::optional<std::string>>(answer);
  if (!bytes) return true;
  receipt_ = Receipt::decode(*bytes);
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
  match(
      store_.claim(subject_.ticket.token, kFence),
      [&](const std::string& owner) { owner_ = owner; },
      [&](const Doubt& doubt) { doubt_ = doubt.why; });
  return owner_.has_value();
}

std::optional<Verdict> Inquiry::judge(const Receipt& receipt) {
  Verdict verdict = verdict_from(receipt);
  if (verdict.outcome != Outcome::succeeded) return verdict;
  const auto answer =
      unseen_output(machine_, subject_.directory, receipt, !lane_.executor().remote());
  if (const auto* doubt = std::get_if<Doubt>(&answer)) {
    doubt_ = doubt->why;
    return std::nullopt;
  }
  const auto& unseen = std::get<std::optional<std::string>>(answer);
  if (!unseen) return verdict;
  if (!out_of_patience("its outputs to show")) return std::nullopt;
  verdict.outcome = Outcome::failed;
  verdict.failure = {Reason::missing_output, *unseen};
  return verdict;
}

std::optional<Verdict> Inquiry::judge_silence(const news::Ended& witness) {
  if (!out_of_patience("its receipt")) return std::nullopt;
  const std::string silence =
      bad_receipt_.empty() ? "the job store shows no receipt" : bad_receipt_;
  if (!witness.failure) return failed(Reason::partition, "it ended well, but " + silence);
  return Verdict{.outcome = Outcome::failed, .failure = witness.failure, .warnings = {silence}};
}

// The fence shows that it never started, unless an earlier claim could have vanished.
std::optional<Verdict> Inquiry::judge_fenced() {
  const auto identity = store_identity(store_, machine_);
  if (const auto* doubt = std::get_if<Doubt>(&identity)) {
    doubt_ = doubt->why;
    return std::nullopt;
  }
  if (std::get<std::string>(identity) != subject_.store) {
    if (!witness_) return std::nullopt;
    return failed(Reason::lost, "the job store was emptied or replaced, and it may have run");
  }
  if (!bad_receipt_.empty()) return failed(Reason::lost, "its claim is gone, and " + bad_receipt_);
  if (witness_ && witness_->claim_may_be_lost) {
    return failed(Reason::lost, "the machine restarted, and it may have run");
  }
  if (!witness_) lane_.stop(subject_.ticket.token);
  Verdict verdict;
  if (witness_ && !subject_.adopted && !taking_back_) {
    verdict.failure = witness_->failure.value_or(Failure{Reason::lost, "its worker left early"});
  }
  return verdict;
}

// Without fencing, since the attempt may still be in its executor's queue.
std::string Inquiry::visible_owner() {
  if (owner_) return *owner_;
  const auto answer = store_.get(Part::claim, subject_.ticket.token);
  const auto* claim = std::get_if<std::optional<std::string>>(&answer);
  return claim == nullptr ? "" : claim->value_or("");
}

void Inquiry::keep_watch() {
  if (!watched_ || (owner_ && watched_as_ && owner_ != watched_as_)) {
    watched_as_ = visible_owner();
    lane_.watch(subject_.ticket, *watched_as_, subject_.cpus);
    watched_ = true;
    stop_sent_ = false;
  }
  if (cancelling_ && !std::exchange(stop_sent_, true)) lane_.stop(subject_.ticket.token);
}

bool Inquiry::out_of_patience(std::string what) {
  const Duration lag = lane_.store_lag();
  if (!patience_ || patience_->wait.what != what) {
    patience_ = {look_began_ + lag, {std::move(what), machine_.time() + lag}};
  }
  return look_began_ >= patience_->until;
}

JobState Inquiry::state() const {
  const bool seems_well = said_ != JobState::unknown && answered_ && !witness_ && !receipt_;
  if (doubt_ && !seems_well) return JobState::unknown;
  return patience_ ? JobState::verifying : said_;
}

Wait Inquiry::wait() const {
  if (doubt_) return {fmt::format("an answer ({})", *doubt_)};
  if (patience_) return patience_->wait;
  return {cancelling_ && note_.empty() ? "its processes to stop" : note_};
}

}  // namespace holdfast
