#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace holdfast {

inline constexpr std::string_view kS3Scheme = "s3://";

constexpr bool in_s3(std::string_view path) { return path.starts_with(kS3Scheme); }

struct S3Url {
  std::string bucket;
  std::string key;

  // Nothing unless `text` is s3://BUCKET or s3://BUCKET/KEY. A bucket's name becomes part of a
  // host's, so nothing else may pass for one.
  static std::optional<S3Url> parse(std::string_view text) {
    if (!in_s3(text)) return std::nullopt;
    text.remove_prefix(kS3Scheme.size());
    const std::string_view bucket = take_until(text, '/');
    if (!is_word(bucket, ".-_") || !is_word(bucket.substr(0, 1), "")) return std::nullopt;
    return S3Url{std::string{bucket}, std::string{text}};
  }
};

}  // namespace holdfast
