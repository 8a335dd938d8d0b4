#pragma once

#include <nlohmann/json.hpp>

#include "aws/gateway.h"

// The protocol that EMR and SQS share.
namespace holdfast::aws {

using nlohmann::json;

// Empty if the field is left out, or is not text.
inline std::string text_at(const json& object, const char* pointer) {
  const json::json_pointer path{pointer};
  return object.contains(path) && object[path].is_string() ? object[path].get<std::string>() : "";
}

inline Request json_request(Service service, const std::string& region, std::string_view operation,
                            std::string input) {
  const bool emr = service == Service::emr;
  return {.service = service,
          .region = region,
          .headers = {fmt::format("Content-Type: application/x-amz-json-{}", emr ? "1.1" : "1.0"),
                      fmt::format("X-Amz-Target: {}.{}", emr ? "ElasticMapReduce" : "AmazonSQS",
                                  operation)},
          .body = std::make_shared<const std::string>(std::move(input))};
}

// A callback that gives `done` what `read(output, response)` makes of a reply. A reply that it
// cannot read tells nothing.
template <typename T, typename Read>
Done<Response> reading(Done<T> done, Read read) {
  return [done = std::move(done), read = std::move(read)](Result<Response> result) {
    Result<T> value = Failure{Failure::Kind::unknown, "", "its reply cannot be read"};
    if (const auto* response = std::get_if<Response>(&result)) {
      try {
        value =
            read(response->body.empty() ? json::object() : json::parse(response->body), *response);
      } catch (const json::exception& error) {
        std::get<Failure>(value).message += fmt::format(" (JSON error {})", error.id);
      }
    } else {
      value = std::get<Failure>(std::move(result));
    }
    done(std::move(value));
  };
}

}  // namespace holdfast::aws
