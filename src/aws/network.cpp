#include "aws/network.h"

#include <algorithm>
#include <vector>

#include "aws/failure.h"
#include "base/digest.h"

namespace holdfast::aws {
namespace {

constexpr std::size_t kMostBulkTransfers = 16;

}  // namespace

void Network::send(Request request, Done<Response> done) {
  if (!profile_) profile_.emplace();
  if (request.region.empty()) request.region = profile_->region();
  // S3 tells a client that guesses wrong where the bucket is.
  if (request.region.empty() && request.service == Service::s3) request.region = "us-east-1";
  if (!is_word(request.region, "-")) {
    fail(std::move(done), {Failure::Kind::refused, std::string{kNotSetUp},
                           "no AWS region: set `region` in the pipeline file, or AWS_REGION"});
    return;
  }
  (request.service == Service::s3 ? bulk_ : urgent_)
      .push_back({std::move(request), std::move(done)});
}

void Network::at(Instant when, std::function<void()> action) {
  alarms_.emplace(when, std::move(action));
}

void Network::fail(Done<Response> done, Failure failure) {
  at({}, [done = std::move(done), failure = std::move(failure)] { done(failure); });
}

void Network::wait(std::span<pollfd> sources, Instant deadline) {
  std::vector<pollfd> all{sources.begin(), sources.end()};
  all.push_back({-1, POLLIN});
  for (eventful_ = false;;) {
    start_waiting();
    all.back().fd = credentials_.fd();
    const Instant alarm = alarms_.empty() ? kNever : alarms_.begin()->first;
    http_.wait(all, std::min({deadline, alarm, credentials_.deadline()}));
    while (!alarms_.empty() && alarms_.begin()->first <= now()) {
      alarms_.extract(alarms_.begin()).mapped()();
      eventful_ = true;
    }
    std::copy_n(all.begin(), sources.size(), sources.begin());
    const bool ready =
        std::ranges::any_of(sources, [](const pollfd& source) { return source.revents != 0; });
    if (eventful_ || ready || now() >= deadline) return;
  }
}

void Network::start_waiting() {
  if (urgent_.empty() && bulk_.empty() && credentials_.fd() < 0) return;
  const auto keys = credentials_.get();
  while (keys && (!urgent_.empty() || (!bulk_.empty() && http_.under_way() < kMostBulkTransfers))) {
    auto& line = urgent_.empty() ? bulk_ : urgent_;
    Waiting next = std::move(line.front());
    line.pop_front();
    if (const auto* failure = std::get_if<Failure>(&*keys)) {
      fail(std::move(next.done), *failure);
    } else if (now() >= next.request.deadline) {
      fail(std::move(next.done),
           {Failure::Kind::outage, "", "the request could not be sent in time"});
    } else {
      start(std::move(next), std::get<Keys>(*keys));
    }
  }
}

void Network::start(Waiting waiting, const Keys& keys) {
  Request& request = waiting.request;
  if (!keys.token.empty()) request.headers.push_back("x-amz-security-token: " + keys.token);
  if (request.service == Service::s3) {
    request.headers.push_back("x-amz-content-sha256: " +
                              sha256(request.body ? std::string_view{*request.body} : ""));
  }
  const Http::Signing signing{request.region + ":" + signing_name(request.service), keys.id,
                              keys.secret};
  http_.start(url_of(request), request, signing, profile_->ca_bundle(),
              [this, keys, done = std::move(waiting.done)](Http::Outcome outcome) {
                eventful_ = true;
                if (!outcome.error.empty()) {
                  // Without "after 12 ms", so that one fault always reads the same.
                  const std::string cause = outcome.error.substr(0, outcome.error.find(" after "));
                  done(Failure{outcome.connected ? Failure::Kind::unknown : Failure::Kind::outage,
                               "", cause});
                } else if (outcome.response.status / 100 == 2) {
                  done(std::move(outcome.response));
                } else {
                  Failure failure = failure_in(outcome.response, keys);
                  if (blames_credentials(failure)) credentials_.distrust(keys);
                  done(std::move(failure));
                }
              });
}

std::string Network::url_of(const Request& request) const {
  const std::string& bucket = request.bucket;
  const std::string path = (bucket.empty() ? "" : "/" + bucket) + request.path;
  if (const std::string endpoint = profile_->endpoint(request.service); !endpoint.empty()) {
    return endpoint + path;
  }
  const std::string host =
      fmt::format("{}.{}.amazonaws.com{}", signing_name(request.service), request.region,
                  request.region.starts_with("cn-") ? ".cn" : "");
  // A name with a dot would not match S3's certificate.
  if (is_word(bucket, "-") && bucket == lowercase(bucket))
    return fmt::format("https://{}.{}{}", bucket, host, request.path);
  return fmt::format("https://{}{}", host, path);
}

}  // namespace holdfast::aws
