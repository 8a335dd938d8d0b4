#include "store/s3/s3_store.h"

#include <algorithm>

#include "store/format.h"

namespace holdfast {
namespace {

// Listings cost money, so they slow down while jobs are long.
constexpr Duration kFastestPace = 1s;
constexpr Duration kSlowestPace = 5s;
constexpr int kQuietPerPace = 20;
// A bidder that takes longer has probably died, and is taken for the claim's owner.
constexpr Duration kLongestBid = 1min;
constexpr Duration kBidInterval = 500ms;

aws::S3::Bytes share(std::string_view bytes) { return std::make_shared<const std::string>(bytes); }

}  // namespace

S3Store::S3Store(aws::S3& s3, std::string location)
    : s3_(s3),
      location_(std::move(location)),
      root_(S3Url::parse(location_ + "/").value()),
      writer_(s3),
      objects_(s3.gateway(), location_),
      listings_(s3.gateway(), location_),
      claims_(s3.gateway(), location_) {}

S3Url S3Store::url_of(Part part, const std::string& name) const {
  return {root_.bucket, fmt::format("{}{}/{}", root_.key, name_of(part), name)};
}

Answer<S3Store::Bytes> S3Store::read(const S3Url& url, Instant since) {
  return objects_.ask(url.key, since,
                      [this, url](aws::Done<Bytes> done) { s3_.get(url, "", std::move(done)); });
}

Answer<aws::Nothing> S3Store::check_format(Instant since) {
  if (format_known_) return {};
  const S3Url url{root_.bucket, root_.key + "format"};
  const auto answer = read(url, since);
  if (const auto* doubt = std::get_if<Doubt>(&answer)) return *doubt;
  const auto& text = std::get<Bytes>(answer);
  try {
    if (text) check_store_format(*text, location_);
  } catch (const Error& error) {
    return Doubt{error.what()};
  }
  if (!text && prepared_) writer_.add("format", {url, share(store_format()), true});
  format_known_ = text || prepared_;
  return {};
}

void S3Store::put(Part part, const std::string& name, std::string_view bytes) {
  last_activity_ = s3_.gateway().now();
  writer_.add(name, {url_of(part, name), share(bytes), part == Part::file});
}

bool S3Store::remove(Part part, const std::string& name) {
  last_activity_ = s3_.gateway().now();
  writer_.add(name, {url_of(part, name)});
  return true;
}

void S3Store::flush() {
  while (progress().flushing) s3_.gateway().wait(kNever);
  std::string trouble = writer_.take_refusal();
  if (trouble.empty()) trouble = progress().trouble;
  if (!trouble.empty()) throw broken_error("cannot change {}: {}", location_, trouble);
}

Answer<S3Store::Bytes> S3Store::get(Part part, const std::string& name, Instant since) {
  if (auto format = check_format(since); format.index() != 0) return std::get<Doubt>(format);
  if (part == Part::receipt || part == Part::claim) {
    // All of one ledger's attempts share a listing.
    const std::string start = name.substr(0, name.find('-') + 1);
    const Duration pace = std::clamp<Duration>(
        (s3_.gateway().now() - last_activity_) / kQuietPerPace, kFastestPace, kSlowestPace);
    const auto names = listings_.ask(
        url_of(part, start).key, since,
        [this, part, start](aws::Done<Names> done) { list_names(part, start, std::move(done)); },
        pace);
    if (const auto* doubt = std::get_if<Doubt>(&names)) return *doubt;
    if (!std::get<Names>(names)->contains(name)) return std::nullopt;
  }
  return read(url_of(part, name), since);
}

void S3Store::list_names(Part part, const std::string& start, aws::Done<Names> done) {
  s3_.list(url_of(part, start), false,
           [folder = url_of(part, "").key,
            done = std::move(done)](const aws::Result<std::vector<aws::Object>>& result) {
             if (const auto* failure = std::get_if<aws::Failure>(&result)) return done(*failure);
             std::set<std::string> names;
             for (const aws::Object& object : std::get<0>(result))
               names.insert(object.key.substr(folder.size()));
             done(std::make_shared<const std::set<std::string>>(std::move(names)));
           });
}

Answer<std::string> S3Store::claim(const Token& token, std::string_view owner, Instant since) {
  if (auto format = check_format(since); format.index() != 0) return std::get<Doubt>(format);
  return claims_.ask(
      token, since, [this, token, bytes = share(owner)](const aws::Done<std::string>& done) {
        s3_.put_if_absent(url_of(Part::claim, token), bytes,
                          [this, token, done](const aws::Result<aws::Nothing>& result) {
                            if (const auto* failure = std::get_if<aws::Failure>(&result))
                              return done(*failure);
                            await_bids(token, s3_.gateway().now() + kLongestBid, done);
                          });
      });
}

void S3Store::await_bids(const Token& token, Instant give_up, const aws::Done<std::string>& done) {
  list_names(
      Part::claim, token + ".", [this, token, give_up, done](const aws::Result<Names>& result) {
        if (const auto* failure = std::get_if<aws::Failure>(&result)) return done(*failure);
        const auto& bids = *std::get<Names>(result);
        const Instant now = s3_.gateway().now();
        if (!bids.empty() && now < give_up) {
          return s3_.gateway().at(now + kBidInterval,
                                  [=, this] { await_bids(token, give_up, done); });
        }
        s3_.get(
            url_of(Part::claim, bids.empty() ? token : *bids.begin()), "",
            [done](const aws::Result<Bytes>& owner) {
              if (const auto* failure = std::get_if<aws::Failure>(&owner)) return done(*failure);
              if (const auto& name = std::get<Bytes>(owner)) return done(*name);
              done(aws::Failure{aws::Failure::Kind::outage, "", "a claim vanished as it was read"});
            });
      });
}

Strings S3Store::list(Part part) {
  certain(settle(s3_.gateway(), [&](Instant since) { return check_format(since); }));
  const Names names = aws::or_throw(
      aws::await<Names>(s3_.gateway(),
                        [&](aws::Done<Names> done) { list_names(part, "", std::move(done)); }),
      "list " + location_);
  return {names->begin(), names->end()};
}

std::string S3Store::read_log(const Token& token, std::optional<std::int64_t> offset,
                              std::size_t most) {
  const std::string range =
      offset ? fmt::format("{}-{}", *offset, *offset + static_cast<std::int64_t>(most) - 1)
             : fmt::format("-{}", most);
  return aws::or_throw(aws::await<Bytes>(s3_.gateway(),
                                         [&](aws::Done<Bytes> done) {
                                           s3_.get(url_of(Part::log, token), range,
                                                   std::move(done));
                                         }),
                       "read a log in " + location_)
      .value_or("");
}

}  // namespace holdfast
