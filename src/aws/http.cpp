#include "aws/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/events.h"
#include "base/late_binding.h"

#define CURL_CALL(name) LATE_BOUND("libcurl.so.4", curl_##name)

namespace holdfast::aws {
namespace {

constexpr long kConnectSeconds = 10;
// A transfer of any size is given up once it has stood still for this long. SQS's long poll is 20
// s.
constexpr long kStallSeconds = 30;

constexpr std::array kNeverConnected{
    CURLE_URL_MALFORMAT,        CURLE_UNSUPPORTED_PROTOCOL, CURLE_COULDNT_RESOLVE_PROXY,
    CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,      CURLE_OPERATION_TIMEDOUT,
    CURLE_SSL_CONNECT_ERROR,    CURLE_SSL_CACERT_BADFILE,   CURLE_PEER_FAILED_VERIFICATION};

long milliseconds_until(Instant deadline) {
  const Instant now = steady_now();
  return std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Instant>(deadline, now, now + 1h) -
                                                      now)
      .count();
}

std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t size, void* response) {
  static_cast<Response*>(response)->body.append(bytes, size);
  return size;
}

std::size_t take_header(char* bytes, std::size_t /*one*/, std::size_t size, void* response) {
  std::string_view line{bytes, size};
  const std::string name = lowercase(take_until(line, ':'));
  static_cast<Response*>(response)->headers[name] = trim(line);
  return size;
}

}  // namespace

struct Http::Transfer {
  struct Free {
    void operator()(CURL* easy) const { CURL_CALL(easy_cleanup)(easy); }
    void operator()(curl_slist* list) const { CURL_CALL(slist_free_all)(list); }
  };

  std::shared_ptr<const std::string> body;
  std::function<void(Outcome)> done;
  Outcome outcome;
  std::array<char, CURL_ERROR_SIZE> error{};
  std::unique_ptr<curl_slist, Free> headers;
  std::unique_ptr<CURL, Free> handle{CURL_CALL(easy_init)()};
};

Http::Http() = default;

Http::~Http() {
  transfers_.clear();
  if (multi_ != nullptr) CURL_CALL(multi_cleanup)(multi_);
}

std::size_t Http::under_way() const { return transfers_.size(); }

void Http::start(const std::string& url, const Request& request, const Signing& signing,
                 const std::string& ca_bundle, std::function<void(Outcome)> done) {
  if (multi_ == nullptr) multi_ = CURL_CALL(multi_init)();
  Transfer& transfer = transfers_.emplace_back();
  transfer.body = request.body;
  transfer.done = std::move(done);
  Response& response = transfer.outcome.response;
  response.sent = steady_now();
  for (const auto& header : request.headers) {
    transfer.headers.reset(CURL_CALL(slist_append)(transfer.headers.release(), header.c_str()));
  }

  const auto set = [&](CURLoption option, auto value) {
    if (CURL_CALL(easy_setopt)(transfer.handle.get(), option, value) != CURLE_OK) {
      throw broken_error("this libcurl lacks option {}; holdfast needs 7.88 or later", +option);
    }
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, transfer.headers.get());
  if (request.body) {
    set(CURLOPT_POSTFIELDS, request.body->data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
  }
  set(CURLOPT_AWS_SIGV4, ("aws:amz:" + signing.scope).c_str());
  set(CURLOPT_USERNAME, signing.key_id.c_str());
  set(CURLOPT_PASSWORD, signing.secret.c_str());
  if (!ca_bundle.empty()) set(CURLOPT_CAINFO, ca_bundle.c_str());
  // libcurl sends a request again, unasked, if a connection that it has reused dies on it.
  set(CURLOPT_FRESH_CONNECT, request.idempotent ? 0L : 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  set(CURLOPT_TIMEOUT_MS, std::max(1L, milliseconds_until(request.deadline)));
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_ERRORBUFFER, transfer.error.data());
  CURL_CALL(multi_add_handle)(multi_, transfer.handle.get());
  // Its timeout counts from here, and not from whenever this process next gets to wait.
  int running = 0;
  CURL_CALL(multi_perform)(multi_, &running);
}

void Http::wait(std::span<pollfd> sources, Instant deadline) {
  if (transfers_.empty()) {
    wait_for(sources, deadline);
    return;
  }
  std::vector<curl_waitfd> others;
  for (const pollfd& source : sources) others.push_back({source.fd, CURL_WAIT_POLLIN, 0});
  int count = 0;
  const CURLMsg* message = CURL_CALL(multi_info_read)(multi_, &count);
  CURL_CALL(multi_poll)(multi_, others.data(), static_cast<unsigned>(others.size()),
                        message != nullptr ? 0 : static_cast<int>(milliseconds_until(deadline)),
                        nullptr);
  // libcurl does not pass on a hang-up.
  wait_for(sources, {});
  if (message != nullptr) finish(message->easy_handle, message->data.result);
  CURL_CALL(multi_perform)(multi_, &count);
  while ((message = CURL_CALL(multi_info_read)(multi_, &count)) != nullptr) {
    finish(message->easy_handle, message->data.result);
  }
}

void Http::finish(void* handle, int code) {
  const auto transfer =
      std::ranges::find(transfers_, handle, [](const Transfer& t) { return t.handle.get(); });
  Outcome outcome = std::move(transfer->outcome);
  long status = 0;
  CURL_CALL(easy_getinfo)(handle, CURLINFO_RESPONSE_CODE, &status);
  long request_bytes = 0;
  CURL_CALL(easy_getinfo)(handle, CURLINFO_REQUEST_SIZE, &request_bytes);
  outcome.connected = request_bytes > 0 || std::ranges::count(kNeverConnected, code) == 0;
  outcome.response.status = static_cast<int>(status);
  if (const auto date = CURL_CALL(getdate)(outcome.response.headers["date"].c_str(), nullptr);
      date > 0) {
    outcome.response.date = Time{std::chrono::seconds{date}};
  }
  if (code != CURLE_OK) {
    outcome.error = transfer->error[0] != '\0'
                        ? transfer->error.data()
                        : CURL_CALL(easy_strerror)(static_cast<CURLcode>(code));
  }
  const auto done = std::move(transfer->done);
  CURL_CALL(multi_remove_handle)(multi_, handle);
  transfers_.erase(transfer);
  done(std::move(outcome));
}

}  // namespace holdfast::aws
