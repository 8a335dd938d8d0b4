#pragma once

#include <optional>
#include <string>

#include "aws/gateway.h"
#include "base/files.h"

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
  [[nodiscard]] int fd() const { return output_.get(); }
  [[nodiscard]] Instant deadline() const { return output_ ? fetch_deadline_ : kNever; }

 private:
  void start_fetch();
  void read_output();
  void adopt(const std::string& printed);
  void fail(const std::string& why);

  bool from_environment_ = false;
  std::optional<Keys> keys_;
  Time expires_ = Time::max();
  bool ever_had_ = false;

  Instant next_fetch_;
  std::optional<Failure> failure_;
  pid_t fetcher_ = 0;
  Instant fetch_deadline_;
  Fd output_;
  Fd complaints_;
  std::string printed_;
};

}  // namespace holdfast::aws
