#pragma once

#include <map>
#include <memory>
#include <string>

#include "aws/gateway.h"
#include "ports/answer.h"

namespace holdfast {

// Why S3 gave no answer about `subject`.
inline Doubt doubt_from(const aws::Failure& failure, std::string_view subject) {
  return {.why = fmt::format("{}: {}", subject, failure.describe()),
          .kind = failure.refused() ? Doubt::Kind::fault : Doubt::Kind::outage};
}

// Lets a loop that never waits ask slow questions: it asks again until the answer is there. See
// JobStore for `since`.
template <typename T>
class RecentAnswers {
 public:
  // `subject` is what they are about, for messages.
  RecentAnswers(aws::Gateway& gateway, std::string subject)
      : gateway_(gateway), subject_(std::move(subject)) {}

  // `start(done)` makes the call, no sooner than `pace` after the last for this key.
  template <typename Start>
  Answer<T> ask(const std::string& key, Instant since, const Start& start, Duration pace = {}) {
    const Instant now = gateway_.now();
    forget_old(now);
    std::shared_ptr<Entry>& entry = entries_[key];
    if (!entry) entry = std::make_shared<Entry>();
    entry->wanted = now;
    if (entry->answer && entry->asked >= since) return *entry->answer;
    if (std::exchange(entry->under_way, true)) return Doubt::pending();
    gateway_.at(entry->answer ? entry->asked + pace : now, [this, entry, start] {
      start([this, entry, asked = gateway_.now()](aws::Result<T> result) {
        const auto* failure = std::get_if<aws::Failure>(&result);
        entry->answer = failure != nullptr ? Answer<T>{doubt_from(*failure, subject_)}
                                           : std::get<T>(std::move(result));
        entry->asked = asked;
        entry->under_way = false;
      });
    });
    return Doubt::pending();
  }

 private:
  static constexpr Duration kKeptFor = 1min;

  struct Entry {
    std::optional<Answer<T>> answer;
    Instant asked;
    Instant wanted;
    bool under_way = false;
  };

  void forget_old(Instant now) {
    if (now < next_sweep_) return;
    next_sweep_ = now + kKeptFor;
    std::erase_if(entries_,
                  [&](const auto& entry) { return entry.second->wanted + kKeptFor < now; });
  }

  aws::Gateway& gateway_;
  std::string subject_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  Instant next_sweep_;
};

// For a command that has nothing else to do: asks until the answer is no longer pending.
template <typename Ask>
auto settle(aws::Gateway& gateway, const Ask& ask) {
  for (const Instant since = gateway.now();; gateway.wait(gateway.now() + 50ms)) {
    auto answer = ask(since);
    const auto* doubt = std::get_if<Doubt>(&answer);
    if (doubt == nullptr || !doubt->is_pending()) return answer;
  }
}

}  // namespace holdfast
