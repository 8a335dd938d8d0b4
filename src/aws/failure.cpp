#include "aws/failure.h"

#include <algorithm>
#include <pugixml.hpp>

#include "aws/json_call.h"

namespace holdfast::aws {
namespace {

constexpr std::size_t kLongestMessage = 500;
constexpr int kTooManyRequests = 429;

constexpr auto kThrottled = std::to_array<std::string_view>(
    {"Throttling", "ThrottlingException", "RequestThrottled", "RequestLimitExceeded", "SlowDown",
     "TooManyRequestsException"});
constexpr auto kBadCredentials = std::to_array<std::string_view>(
    {"ExpiredToken", "ExpiredTokenException", "InvalidToken", "TokenRefreshRequired",
     "InvalidAccessKeyId", "InvalidClientTokenId", "UnrecognizedClientException", "InvalidSecurity",
     "InvalidSignatureException", "SignatureDoesNotMatch"});
constexpr auto kPassing =
    std::to_array<std::string_view>({"RequestExpired", "RequestTimeTooSkewed", "RequestTimeout",
                                     "ConditionalRequestConflict", "OperationAborted"});

// S3 answers in XML, and the others in JSON.
Failure read_error(const std::string& body) {
  if (const json error = json::parse(body, nullptr, false); error.is_object()) {
    const std::string type = text_at(error, "/__type");
    return {.code = type.substr(type.find('#') + 1),
            .message = text_at(error, error.contains("message") ? "/message" : "/Message")};
  }
  pugi::xml_document document;
  document.load_buffer(body.data(), body.size());
  const pugi::xml_node error = document.select_node("//Error").node();
  return {.code = error.child_value("Code"), .message = error.child_value("Message")};
}

// AWS quotes the whole request, token and all, when it cannot match a signature.
std::string harmless(std::string text, const Keys& keys) {
  for (const std::string& secret : {keys.token, keys.secret, keys.id}) {
    // Made-up keys such as "test" would only garble the message.
    constexpr std::size_t kShortestKey = 12;
    if (secret.size() < kShortestKey) continue;
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos;) {
      text.replace(at, secret.size(), "***");
    }
  }
  std::string_view rest = text;
  return printable(shorten(take_line(rest), kLongestMessage));
}

Failure::Kind kind_of(const Failure& failure, int status) {
  using enum Failure::Kind;
  if (status == kTooManyRequests || std::ranges::count(kThrottled, failure.code) > 0)
    return throttled;
  // EMR reports some of its own faults with a 400.
  if (status >= 500 || failure.code.starts_with("Internal")) return unknown;
  if (blames_credentials(failure) || std::ranges::count(kPassing, failure.code) > 0) return outage;
  // With no code, it was a proxy that answered.
  return failure.code.empty() ? outage : refused;
}

}  // namespace

bool blames_credentials(const Failure& failure) {
  return std::ranges::count(kBadCredentials, failure.code) > 0;
}

Failure failure_in(const Response& response, const Keys& keys) {
  Failure failure = read_error(response.body);
  failure.kind = kind_of(failure, response.status);
  failure.code = harmless(failure.code, keys);
  failure.message = failure.message.empty() ? fmt::format("HTTP {}", response.status)
                                            : harmless(failure.message, keys);
  if (const auto region = response.headers.find("x-amz-bucket-region");
      region != response.headers.end()) {
    failure.region = region->second;
  }
  return failure;
}

}  // namespace holdfast::aws
