#pragma once

#include <map>
#include <string>
#include <vector>

#include "aws/budget.h"
#include "aws/gateway.h"

namespace holdfast::aws {

using Tags = std::map<std::string, std::string, std::less<>>;

// States are kept as EMR spells them, since it may come up with new ones.
struct Cluster {
  std::string id;
  std::string name;
  std::string state;
  Time created;
  // Why it is ending, if it is.
  std::string reason_code;
  std::string reason;
  // These two are not in a listing.
  int slots = 1;
  Tags tags;
  // When the request that gave this left, and EMR's clock in whole seconds as it answered.
  Instant asked;
  std::optional<Time> date;

  [[nodiscard]] bool up() const { return state == "WAITING" || state == "RUNNING"; }
  [[nodiscard]] bool gone() const { return state.starts_with("TERMINATED"); }
  [[nodiscard]] bool ending() const { return gone() || state == "TERMINATING"; }
  // Empty if it has no such tag.
  [[nodiscard]] std::string tag(std::string_view key) const;
};

struct Step {
  std::string id;
  std::string name;
  // For command-runner.jar.
  Strings words;
  std::string state;
  std::string reason;

  [[nodiscard]] bool active() const {
    return state == "PENDING" || state == "RUNNING" || state == "CANCEL_PENDING";
  }
  [[nodiscard]] bool ended() const {
    return state == "COMPLETED" || state == "FAILED" || state == "CANCELLED" ||
           state == "INTERRUPTED";
  }
};

template <typename T>
struct Listing {
  std::vector<T> items;
  int pages = 0;
  // False if it was cut short.
  bool complete = false;
  // As in a Cluster, for its first page.
  Instant asked;
  std::optional<Time> date;
};

// The most steps that a cluster may have active.
inline constexpr int kMostActiveSteps = 256;
// Two refusals that EMR tells apart from others only by their words.
bool says_full(const Failure& failure);
bool says_ending(const Failure& failure);

// EMR in one region. Each call waits for its turn in the account's rate limits, or fails unsent if
// that would pass its deadline. Only a listing's pages are ever asked for twice. This must outlive
// its calls.
class Emr {
 public:
  Emr(Gateway& gateway, std::string region);

  [[nodiscard]] Gateway& gateway() const { return gateway_; }
  [[nodiscard]] Instant now() const { return gateway_.now(); }

  // Those that are not ending.
  void list_clusters(Done<Listing<Cluster>> done);
  void describe(const std::string& cluster, Done<Cluster> done);
  // `input` is RunJobFlow's, as JSON. Gives the cluster's id.
  void start(const std::string& input, Instant deadline, Done<std::string> done);
  void terminate(const std::string& cluster, Instant deadline, Done<Nothing> done);
  void add_tag(const std::string& cluster, std::string_view key, const std::string& value,
               Instant deadline, Done<Nothing> done);
  void remove_tag(const std::string& cluster, std::string_view key, Instant deadline,
                  Done<Nothing> done);

  void active_steps(const std::string& cluster, Done<Listing<Step>> done);
  // Steps in any state, newest first, until `enough` says so of those listed.
  using Enough = std::function<bool(const std::vector<Step>&)>;
  void recent_steps(const std::string& cluster, Enough enough, Done<Listing<Step>> done);
  // Gives their ids.
  void add_steps(const std::string& cluster, const std::vector<Step>& steps, Instant deadline,
                 Done<Strings> done);
  void cancel_steps(const std::string& cluster, const Strings& steps, Done<Nothing> done);

 private:
  template <typename T>
  struct Paging;

  void call(const std::string& operation, std::string input, Instant deadline, Done<Response> done);
  template <typename T>
  void next_page(const std::shared_ptr<Paging<T>>& paging);

  Gateway& gateway_;
  std::string region_;
  std::map<std::string, Budget> budgets_;
  Budget all_calls_;
};

}  // namespace holdfast::aws
