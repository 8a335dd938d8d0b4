#include "aws/credentials.h"

#include <ctime>

#include "aws/json_call.h"
#include "aws/profile.h"

namespace holdfast::aws {
namespace {

constexpr Duration kRefreshAhead = 5min;
constexpr Duration kBetweenRefreshes = 30s;
constexpr Duration kBetweenTries = 2s;
constexpr Duration kLongestFetch = 1min;
constexpr std::size_t kLongestComplaint = 300;

std::optional<Time> parse_expiry(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  const std::size_t zone = text.find_first_of("Z+-", static_cast<std::size_t>(rest - text.c_str()));
  if (zone != std::string::npos) strptime(text.c_str() + zone, "%z", &parts);
  const std::chrono::seconds offset{parts.tm_gmtoff};
  return Time{std::chrono::seconds{timegm(&parts)} - offset};
}

}  // namespace

Credentials::Credentials() {
  Keys keys{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
            variable("AWS_SESSION_TOKEN")};
  from_environment_ = !keys.id.empty() && !keys.secret.empty();
  if (from_environment_) keys_ = std::move(keys);
}

std::optional<Result<Keys>> Credentials::get() {
  if (from_environment_) return *keys_;
  if (const auto ending = fetch_ ? fetch_->poll() : std::nullopt) {
    fetch_.reset();
    adopt(*ending);
  }
  const Time time = wall_now();
  if (time >= expires_) keys_.reset();
  if (!fetch_ && (!keys_ || time + kRefreshAhead >= expires_) && steady_now() >= next_fetch_) {
    start_fetch();
  }
  if (keys_) return *keys_;
  if (fetch_) return std::nullopt;
  return failure_.value_or(Failure{Failure::Kind::outage, "", "the AWS credentials have expired"});
}

void Credentials::distrust(const Keys& keys) {
  if (from_environment_ || !keys_ || keys_->id != keys.id || keys_->token != keys.token) return;
  keys_.reset();
  next_fetch_ = std::min(next_fetch_, steady_now() + kBetweenTries);
}

void Credentials::start_fetch() {
  try {
    fetch_.emplace(Strings{"aws", "configure", "export-credentials", "--format", "process"}, "",
                   steady_now() + kLongestFetch);
  } catch (const Error& error) {
    fail(error.what());
  }
}

void Credentials::adopt(const Subprocess::Ending& ending) {
  const auto found = json::parse(ending.output, nullptr, false);
  if (text_at(found, "/AccessKeyId").empty()) {
    fail("`aws configure export-credentials` gave none: " +
         printable(shorten(trim(ending.errors), kLongestComplaint)));
    return;
  }
  keys_ = {text_at(found, "/AccessKeyId"), text_at(found, "/SecretAccessKey"),
           text_at(found, "/SessionToken")};
  expires_ = parse_expiry(text_at(found, "/Expiration")).value_or(Time::max());
  ever_had_ = true;
  failure_.reset();
  next_fetch_ = steady_now() +
                std::clamp<Duration>((expires_ - wall_now()) / 2, kBetweenTries, kBetweenRefreshes);
}

void Credentials::fail(const std::string& why) {
  const std::string message = "no AWS credentials: none are in the environment, and " + why;
  failure_ = ever_had_ ? Failure{Failure::Kind::outage, "", message}
                       : Failure{Failure::Kind::refused, std::string{kNotSetUp}, message};
  next_fetch_ = steady_now() + (keys_ ? kBetweenRefreshes : kBetweenTries);
}

}  // namespace holdfast::aws
