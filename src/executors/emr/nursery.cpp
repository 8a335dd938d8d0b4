#include "executors/emr/nursery.h"

namespace holdfast::emr {
namespace {

constexpr int kMostFailedStarts = 3;
// A start that is sure to fail again is not paid for at every job.
constexpr Duration kAfterRejection = 1min;
constexpr Duration kLongestRequest = 30s;

}  // namespace

void Nursery::start(const Roster& roster) {
  const Instant now = emr_.now();
  // If anything this is ahead of EMR's clock, which only makes the lock outlast our use of it.
  const Time date = roster.date.value_or(Time{}) + (now - roster.asked);
  Request& request = requests_.emplace_back();
  request.name =
      rules_.name_for(fmt::format("{}-{}", key_.substr(key_.rfind('.') + 1), ++started_));
  request.birth = {.term = Term::from(key_, now, date), .asked = now};
  emr_.start(rules_.start_request(request.name, key_, request.birth.term), now + kLongestRequest,
             request.call.expect());
}

std::vector<Nursery::Birth> Nursery::collect(const Roster* roster) {
  std::vector<Birth> births;
  requests_.remove_if([&](Request& request) {
    if (follow(request, roster)) return false;
    if (!request.birth.id.empty()) births.push_back(request.birth);
    return true;
  });
  return births;
}

bool Nursery::follow(Request& request, const Roster* roster) {
  if (const auto result = request.call.take()) {
    const auto* failure = std::get_if<aws::Failure>(&*result);
    if (failure == nullptr) {
      request.birth.id = std::get<std::string>(*result);
      outages_ = 0;
    } else if (failure->kind == aws::Failure::Kind::unknown) {
      return true;
    } else {
      set_back(news_of(*failure, "to start a cluster"));
    }
    return false;
  }
  if (request.call.busy() || roster == nullptr) return true;
  const auto listed = std::ranges::find(roster->items, request.name, &aws::Cluster::name);
  if (listed != roster->items.end()) request.birth.id = listed->id;
  return listed == roster->items.end() &&
         roster->asked < request.birth.asked + kLongestRequest + kListingLag;
}

bool Nursery::awaits_listing() const {
  return std::ranges::any_of(requests_,
                             [](const Request& request) { return !request.call.busy(); });
}

void Nursery::stillborn(const aws::Cluster& cluster) {
  const std::string why = fmt::format("cluster {} failed to start: {}: {}", cluster.id,
                                      printable(cluster.reason_code), cluster.reason);
  const bool hopeless =
      cluster.reason_code == "VALIDATION_ERROR" || cluster.reason_code == "BOOTSTRAP_FAILURE";
  // Clusters that were started together fail together, and count as one launch.
  if (willing()) ++failures_;
  if (hopeless || failures_ >= kMostFailedStarts) {
    failures_ = 0;
    set_back(news::Rejected{why});
  } else {
    setback_ = news::Held{fmt::format("another launch ({})", why)};
    resume_at_ = emr_.now() + back_off(failures_ + 2);
  }
}

void Nursery::set_back(News news) {
  resume_at_ = emr_.now() + (std::holds_alternative<news::Rejected>(news) ? kAfterRejection
                                                                          : back_off(++outages_));
  setback_ = std::move(news);
}

}  // namespace holdfast::emr
