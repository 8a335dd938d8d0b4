#pragma once

#include <deque>
#include <map>
#include <span>

#include "aws/credentials.h"
#include "aws/gateway.h"
#include "aws/http.h"
#include "aws/profile.h"

namespace holdfast::aws {

// The real Gateway. It touches nothing until the first request.
class Network final : public Gateway {
 public:
  void send(Request request, Done<Response> done) override;
  void at(Instant when, std::function<void()> action) override;
  [[nodiscard]] Instant now() const override { return steady_now(); }
  void wait(Instant deadline) override { wait({}, deadline); }
  // The same, or until one of `sources` is ready.
  void wait(std::span<pollfd> sources, Instant deadline);

 private:
  struct Waiting {
    Request request;
    Done<Response> done;
  };

  void start_waiting();
  void start(Waiting waiting, const Keys& keys);
  void fail(Done<Response> done, Failure failure);
  [[nodiscard]] std::string url_of(const Request& request) const;

  std::optional<Profile> profile_;
  Credentials credentials_;
  Http http_;
  // The calls of EMR and SQS are few and timed, so they never stand behind S3's.
  std::deque<Waiting> urgent_;
  std::deque<Waiting> bulk_;
  std::multimap<Instant, std::function<void()>> alarms_;
  // Whether a callback has run in this wait.
  bool eventful_ = false;
};

}  // namespace holdfast::aws
