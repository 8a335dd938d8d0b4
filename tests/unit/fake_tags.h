#pragma once

#include <map>

#include "aws/json_call.h"
#include "pipeline/executor_spec.h"

namespace holdfast {

// As much of EMR as a lease needs, on a clock that moves only when it is waited on: one cluster,
// and its lock tag.
class FakeTags final : public aws::Gateway {
 public:
  // How long each call takes to land, and its reply to come back. A request lands even if its
  // sender has given up by then.
  std::function<Duration(const std::string& operation)> latency = [](const std::string&) {
    return 50ms;
  };
  std::string lock;
  // The operations, as they were sent.
  Strings calls;

  [[nodiscard]] Time time() const {
    return Time{std::chrono::years{57}} + clock_.time_since_epoch();
  }

  void send(aws::Request request, aws::Done<aws::Response> done) override {
    const std::string& target = request.headers.at(1);
    const std::string operation = calls.emplace_back(target.substr(target.rfind('.') + 1));
    const Instant sent = clock_;
    const Instant landed = sent + latency(operation);
    const Instant answered = landed + latency(operation);
    if (answered > request.deadline)
      at(request.deadline, [done] { done(aws::Failure{.message = "timed out"}); });
    at(landed, [=, this] {
      const aws::Response response{.status = 200,
                                   .body = apply(operation, aws::json::parse(*request.body)),
                                   .sent = sent,
                                   .date = std::chrono::floor<std::chrono::seconds>(time())};
      if (answered <= request.deadline) at(answered, [=] { done(response); });
    });
  }
  void at(Instant when, std::function<void()> action) override {
    events_.emplace(when, std::move(action));
  }
  [[nodiscard]] Instant now() const override { return clock_; }
  void wait(Instant deadline) override {
    while (!events_.empty() && events_.begin()->first <= deadline) {
      auto event = events_.extract(events_.begin());
      clock_ = std::max(clock_, event.key());
      event.mapped()();
    }
    clock_ = deadline;
  }

 private:
  std::string apply(const std::string& operation, const aws::json& input) {
    if (operation == "AddTags") lock = input["Tags"][0]["Value"];
    if (operation == "RemoveTags") lock.clear();
    return fmt::format(
        R"({{"Cluster": {{"Id": "j-1", "Status": {{"State": "WAITING"}}, "Tags": [{{"Key": "{}", "Value": "{}"}}]}}}})",
        kPoolLockTag, lock);
  }

  Instant clock_{1h + 300ms};
  std::multimap<Instant, std::function<void()>> events_;
};

}  // namespace holdfast
