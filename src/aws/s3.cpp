#include "aws/s3.h"

#include <pugixml.hpp>

namespace holdfast::aws {
namespace {

constexpr int kMostTries = 3;
constexpr Duration kFirstRetryDelay = 200ms;

// As Signature Version 4 wants it, since libcurl signs what it is given.
std::string encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = is_word({&c, 1}, "-_.~") || kept.find(c) != std::string_view::npos;
    encoded += plain ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

Request request_for(const char* method, const S3Url& url, S3::Bytes bytes = nullptr) {
  Request request{.service = Service::s3,
                  .method = method,
                  .bucket = url.bucket,
                  .path = "/" + encode(url.key, "/")};
  if (bytes) request.headers.emplace_back("Content-Type: application/octet-stream");
  request.body = std::move(bytes);
  return request;
}

// A callback to which the refusal `harmless` is as good as a success.
Done<Response> settling(Done<Nothing> done, std::string_view harmless) {
  return [done = std::move(done), harmless](Result<Response> result) {
    auto* failure = std::get_if<Failure>(&result);
    failure == nullptr || (failure->refused() && failure->code == harmless)
        ? done(Nothing{})
        : done(std::move(*failure));
  };
}

}  // namespace

struct S3::Paging {
  S3Url prefix;
  bool only_first = false;
  Done<std::vector<Object>> done;
  std::vector<Object> objects;
};

void S3::call(Request request, Done<Response> done, int tries) {
  request.region = regions_[request.bucket];
  gateway_.send(request, [this, request, done = std::move(done), tries](Result<Response> result) {
    const auto* failure = std::get_if<Failure>(&result);
    const bool elsewhere =
        failure != nullptr && !failure->region.empty() && failure->region != request.region;
    if (elsewhere) regions_[request.bucket] = failure->region;
    if (failure == nullptr || (failure->refused() && !elsewhere) || tries == kMostTries) {
      done(std::move(result));
      return;
    }
    gateway_.at(gateway_.now() + (elsewhere ? 0s : tries * tries * kFirstRetryDelay),
                [this, request, done, tries] { call(request, done, tries + 1); });
  });
}

void S3::get(const S3Url& url, const std::string& range, Done<std::optional<std::string>> done) {
  Request request = request_for("GET", url);
  if (!range.empty()) request.headers.push_back("Range: bytes=" + range);
  call(std::move(request), [done = std::move(done)](Result<Response> result) {
    auto* failure = std::get_if<Failure>(&result);
    if (failure == nullptr) {
      done(std::move(std::get<Response>(result).body));
    } else if (failure->code == "NoSuchKey") {
      done(std::nullopt);
    } else if (failure->code == "InvalidRange") {
      done(std::string{});
    } else {
      done(std::move(*failure));
    }
  });
}

void S3::put(const S3Url& url, Bytes bytes, Done<Nothing> done) {
  call(request_for("PUT", url, std::move(bytes)), settling(std::move(done), ""));
}

void S3::put_if_absent(const S3Url& url, Bytes bytes, Done<Nothing> done) {
  Request request = request_for("PUT", url, std::move(bytes));
  request.headers.emplace_back("If-None-Match: *");
  call(std::move(request), settling(std::move(done), "PreconditionFailed"));
}

void S3::remove(const S3Url& url, Done<Nothing> done) {
  call(request_for("DELETE", url), settling(std::move(done), "NoSuchKey"));
}

void S3::list(const S3Url& prefix, bool only_first, Done<std::vector<Object>> done) {
  next_page(std::make_shared<Paging>(Paging{prefix, only_first, std::move(done)}), "");
}

void S3::next_page(const std::shared_ptr<Paging>& paging, const std::string& token) {
  Request request = request_for("GET", {paging->prefix.bucket, ""});
  request.path +=
      fmt::format("?{}list-type=2{}&prefix={}",
                  token.empty() ? "" : "continuation-token=" + encode(token, "") + "&",
                  paging->only_first ? "&max-keys=1" : "", encode(paging->prefix.key, ""));
  call(std::move(request), [this, paging](Result<Response> result) {
    if (auto* failure = std::get_if<Failure>(&result)) {
      paging->done(std::move(*failure));
      return;
    }
    pugi::xml_document document;
    const bool parsed = document.load_string(std::get<Response>(result).body.c_str());
    const pugi::xml_node page = document.child("ListBucketResult");
    if (!parsed || page.empty()) {
      paging->done(Failure{Failure::Kind::unknown, "", "its listing cannot be read"});
      return;
    }
    for (const pugi::xml_node entry : page.children("Contents")) {
      std::string etag = entry.child_value("ETag");
      std::erase(etag, '"');
      paging->objects.push_back(
          {entry.child_value("Key"), entry.child("Size").text().as_llong(), std::move(etag)});
    }
    const std::string next = page.child_value("NextContinuationToken");
    if (next.empty() || (paging->only_first && !paging->objects.empty())) {
      paging->done(std::move(paging->objects));
    } else {
      next_page(paging, next);
    }
  });
}

}  // namespace holdfast::aws
