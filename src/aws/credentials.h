#pragma once

#include <optional>
#include <string>

#include "aws/gateway.h"
#include "base/subprocess.h"

namespace holdfast::aws {

struct Keys {
  std::string id;
  std::string secret;
  std::string token;
};

// The environment's keys, else those of `aws configure export-credentials`, which runs beside the
// loop and again before they expire.
class Credentials {
 public:
  Credentials();

  // Nothing while they are being fetched.
  std::optional<Result<Keys>> get();
  // AWS has said that these are no good.
  void distrust(const Keys& keys);

  // While they are being fetched: what to wait for before get() is called again.
  [[nodiscard]] int fd() const { return fetch_ ? fetch_->fd() : -1; }
  [[nodiscard]] Instant deadline() const { return fetch_ ? fetch_->deadline() : kNever; }

 private:
  void start_fetch();
  void adopt(const Subprocess::Ending& ending);
  void fail(const std::string& why);

  bool from_environment_ = false;
  std::optional<Keys> keys_;
  Time expires_ = Time::max();
  bool ever_had_ = false;

  Instant next_fetch_;
  std::optional<Failure> failure_;
  std::optional<Subprocess> fetch_;
};

}  // namespace holdfast::aws
