#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "base/error.h"
#include "base/slot.h"
#include "base/text.h"
#include "base/time.h"

namespace holdfast::aws {

enum class Service : std::uint8_t { emr, s3, sqs };

struct Request {
  Service service = Service::emr;
  // Empty for the default.
  std::string region;
  std::string method = "POST";
  // Only for S3.
  std::string bucket;
  // From the first '/', percent-encoded, with its query sorted.
  std::string path = "/";
  Strings headers;
  std::shared_ptr<const std::string> body;
  // Whether it would do no harm to apply it twice.
  bool idempotent = true;
  // It is given up at this instant, and no part of it is sent later.
  Instant deadline = kNever;
};

struct Response {
  int status = 0;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
  // When the request left, and the server's clock in whole seconds as it answered.
  Instant sent;
  std::optional<Time> date;
};

struct Failure {
  enum class Kind : std::uint8_t {
    // These three were certainly not applied. The first two are worth trying again.
    throttled,
    outage,
    refused,
    // It may have been applied, or may yet be.
    unknown,
  };

  Kind kind = Kind::unknown;
  // AWS's name for the error, if it gave one.
  std::string code;
  // Holds no credential.
  std::string message;
  // Where S3 says that the bucket is.
  std::string region;

  [[nodiscard]] bool refused() const { return kind == Kind::refused; }
  [[nodiscard]] bool denied() const { return code.starts_with("AccessDenied"); }
  [[nodiscard]] std::string describe() const {
    return code.empty() ? message : code + ": " + message;
  }
};

// The code of a refusal that is ours: nobody can be asked, for want of credentials or a region.
inline constexpr std::string_view kNotSetUp = "NotSetUp";

struct Nothing {};

template <typename T>
using Result = std::variant<T, Failure>;
template <typename T>
using Done = std::function<void(Result<T>)>;
template <typename T>
using Call = Slot<Result<T>>;

// The way to AWS, on one thread. Only wait() blocks, and only it runs callbacks.
class Gateway {
 public:
  virtual ~Gateway() = default;

  // Signs and sends it, once.
  virtual void send(Request request, Done<Response> done) = 0;
  virtual void at(Instant when, std::function<void()> action) = 0;
  [[nodiscard]] virtual Instant now() const = 0;
  // Until some callback has run, or `deadline`.
  virtual void wait(Instant deadline) = 0;
};

// For a command that has nothing else to do: `start` makes a call with the callback it is given.
template <typename T, typename Start>
Result<T> await(Gateway& gateway, Start start) {
  Call<T> call;
  start(call.expect());
  while (!call.ready()) gateway.wait(kNever);
  return call.take().value();
}

// The value, or an Error that says "cannot <what>".
template <typename T>
T or_throw(Result<T> result, std::string_view what) {
  if (const auto* failure = std::get_if<Failure>(&result)) {
    throw broken_error("cannot {}: {}", what, failure->describe());
  }
  return std::get<T>(std::move(result));
}

}  // namespace holdfast::aws
