#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "aws/gateway.h"
#include "base/s3_url.h"

namespace holdfast::aws {

struct Object {
  std::string key;
  std::int64_t size = 0;
  // With no quotes.
  std::string etag;
};

// S3, in whichever region each bucket turns out to be. All its calls may be repeated, and each is
// tried a few times. This must outlive them.
class S3 {
 public:
  using Bytes = std::shared_ptr<const std::string>;

  explicit S3(Gateway& gateway) : gateway_(gateway) {}

  [[nodiscard]] Gateway& gateway() const { return gateway_; }
  // Where to ask first.
  void expect(const std::string& bucket, const std::string& region) {
    regions_.emplace(bucket, region);
  }

  // Nothing if there is no such object. `range` is as in HTTP, such as "100-199", or empty.
  void get(const S3Url& url, const std::string& range, Done<std::optional<std::string>> done);
  void put(const S3Url& url, Bytes bytes, Done<Nothing> done);
  // Leaves an object that is there, which may be from an earlier try of this call. Only a read
  // tells.
  void put_if_absent(const S3Url& url, Bytes bytes, Done<Nothing> done);
  void remove(const S3Url& url, Done<Nothing> done);
  // The objects whose keys start with the URL's, in order: all, or only the first.
  void list(const S3Url& prefix, bool only_first, Done<std::vector<Object>> done);

 private:
  struct Paging;

  void call(Request request, Done<Response> done, int tries = 1);
  void next_page(const std::shared_ptr<Paging>& paging, const std::string& token);

  Gateway& gateway_;
  std::map<std::string, std::string> regions_;
};

}  // namespace holdfast::aws
