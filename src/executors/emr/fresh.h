#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "aws/emr.h"

namespace holdfast::emr {

// How long to leave EMR alone after `failures` in a row.
inline Duration back_off(int failures) {
  return std::min<Duration>((1 << std::min(failures, 6)) * 250ms, 15s);
}

// The latest answer to one question, shared by all who need it. It is asked again only when one of
// them needs a newer answer, and less and less often while that fails. T has the member `asked`.
template <typename T>
class Fresh {
 public:
  Fresh(const aws::Emr& emr, std::function<void(aws::Done<T>)> ask)
      : emr_(emr), ask_(std::move(ask)) {}

  // An answer to a request that left at or after `instant`; null until there is one.
  const T* since(Instant instant) {
    if (const T* known = last(); known != nullptr && known->asked >= instant) return known;
    if (!call_.busy() && emr_.now() >= std::max(instant, retry_at_)) ask_(call_.expect());
    return nullptr;
  }
  // The same, which also asks again once the answer is older than `age`.
  const T* since(Instant instant, Duration age) {
    since(emr_.now() - age);
    return since(instant);
  }

  // Asks nothing.
  const T* last() {
    if (auto result = call_.take()) {
      if (auto* failure = std::get_if<aws::Failure>(&*result)) {
        failure_ = std::move(*failure);
        retry_at_ = emr_.now() + back_off(++failures_);
      } else {
        answer_ = std::get<T>(std::move(*result));
        failure_.reset();
        failures_ = 0;
      }
    }
    return answer_ ? &*answer_ : nullptr;
  }

  // Why the last request failed, unless that may have been a mere blip.
  [[nodiscard]] const aws::Failure* trouble() const {
    // One that nobody has cared to ask about for a while says nothing of now.
    const bool current = emr_.now() < retry_at_ + 1min;
    return failure_ && current && (failure_->refused() || failures_ > 1) ? &*failure_ : nullptr;
  }

 private:
  const aws::Emr& emr_;
  std::function<void(aws::Done<T>)> ask_;
  aws::Call<T> call_;
  std::optional<T> answer_;
  std::optional<aws::Failure> failure_;
  int failures_ = 0;
  Instant retry_at_;
};

}  // namespace holdfast::emr
