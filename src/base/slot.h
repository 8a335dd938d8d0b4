#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace holdfast {

// Where the result of one slow call waits for whoever made it. The owner may go away, or make
// another call, at any time: the result of the old one is then dropped.
template <typename T>
class Slot {
 public:
  // What to give the call as its callback.
  std::function<void(T)> expect() {
    result_ = std::make_shared<std::optional<T>>();
    return [result = result_](T value) { *result = std::move(value); };
  }

  // From expect() until the result has been taken.
  [[nodiscard]] bool busy() const { return result_ != nullptr; }
  [[nodiscard]] bool ready() const { return busy() && result_->has_value(); }
  std::optional<T> take() {
    if (!ready()) return std::nullopt;
    return std::move(*std::exchange(result_, nullptr));
  }

 private:
  std::shared_ptr<std::optional<T>> result_;
};

}  // namespace holdfast
