#pragma once

#include <poll.h>

#include <functional>
#include <list>
#include <span>

#include "aws/gateway.h"

namespace holdfast::aws {

// Signed HTTP requests, side by side, on libcurl. It is loaded by the first of them.
class Http {
 public:
  struct Signing {
    // "REGION:SERVICE".
    std::string scope;
    std::string key_id;
    std::string secret;
  };
  struct Outcome {
    Response response;
    // Empty if a whole response came.
    std::string error;
    // False if it is certain that nothing was sent.
    bool connected = true;
  };

  Http();
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  // An empty `ca_bundle` stands for the system's.
  void start(const std::string& url, const Request& request, const Signing& signing,
             const std::string& ca_bundle, std::function<void(Outcome)> done);
  [[nodiscard]] std::size_t under_way() const;
  // Sleeps until a transfer or one of `sources` is ready, or `deadline`, and runs the callbacks of
  // the transfers that have ended.
  void wait(std::span<pollfd> sources, Instant deadline);

 private:
  struct Transfer;

  void finish(void* handle, int code);

  void* multi_ = nullptr;
  std::list<Transfer> transfers_;
};

}  // namespace holdfast::aws
