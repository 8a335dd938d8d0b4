#include "store/s3/write_behind.h"

#include <algorithm>

namespace holdfast {
namespace {

constexpr Duration kRetryDelay = 3s;

}  // namespace

void WriteBehind::add(const std::string& name, Change change) {
  if (change.bytes) {
    unstored_.insert(change.number = ++puts_);
    waiting_bytes_ += change.bytes->size();
  }
  auto& line = lines_[name];
  line.push_back(std::move(change));
  if (line.size() == 1) attempt(name);
}

StoreProgress WriteBehind::progress() const {
  return {.puts = puts_,
          .stored = unstored_.empty() ? puts_ : *unstored_.begin() - 1,
          .waiting_bytes = waiting_bytes_,
          .trouble = troubles_.empty() ? "" : troubles_.begin()->second,
          .flushing = !lines_.empty() && troubles_.empty()};
}

void WriteBehind::attempt(const std::string& name) {
  const Change& change = lines_.at(name).front();
  const auto done = [this, name](const aws::Result<aws::Nothing>& result) {
    conclude(name, result);
  };
  if (!change.bytes) {
    s3_.remove(change.url, done);
  } else if (!change.keep_existing) {
    s3_.put(change.url, change.bytes, done);
  } else {
    s3_.get(change.url, "0-0",
            [this, change, done](const aws::Result<std::optional<std::string>>& result) {
              const auto* start = std::get_if<std::optional<std::string>>(&result);
              start != nullptr && *start ? done(aws::Nothing{})
                                         : s3_.put(change.url, change.bytes, done);
            });
  }
}

void WriteBehind::conclude(const std::string& name, const aws::Result<aws::Nothing>& result) {
  auto& line = lines_.at(name);
  const Change& change = line.front();
  if (const auto* failure = std::get_if<aws::Failure>(&result)) {
    const bool superseded = std::any_of(line.begin() + 1, line.end(), [&](const Change& later) {
      return later.url.key == change.url.key;
    });
    if (!change.bytes && failure->refused()) {
      refusal_ = failure->describe();
      // What may not be removed is left to `gc`, and so is all that had to go after it.
      std::erase_if(line, [](const Change& any) { return !any.bytes; });
      line.emplace_front();
    } else if (!superseded) {
      troubles_[name] = failure->describe();
      s3_.gateway().at(s3_.gateway().now() + kRetryDelay, [this, name] { attempt(name); });
      return;
    }
  }
  troubles_.erase(name);
  if (unstored_.erase(line.front().number) > 0) waiting_bytes_ -= line.front().bytes->size();
  line.pop_front();
  if (line.empty()) {
    lines_.erase(name);
  } else {
    attempt(name);
  }
}

}  // namespace holdfast
