#pragma once

#include <memory>
#include <vector>

#include "executors/emr/tenancy.h"

namespace holdfast::emr {

// Leave to add steps to a cluster now.
struct Offer {
  std::shared_ptr<Tenancy> cluster;
  int steps = 0;
  // No request may leave later.
  Instant deadline = kNever;
};

struct Placement {
  std::vector<Offer> offers;
  // What to tell the tickets that stay in line.
  News rest = news::Held{};
};

// What to tell tickets that cannot be sent, since EMR answered a call about `subject` with this.
inline News news_of(const aws::Failure& failure, std::string_view subject) {
  if (failure.code == aws::kNotSetUp) return news::Broken{Error{Exit::broken, failure.message}};
  if (failure.refused())
    return news::Rejected{fmt::format("EMR refused {}: {}", subject, failure.describe())};
  return news::Held{fmt::format("EMR to answer ({})", failure.describe())};
}

// The clusters that an executor may use: a standing one, or a pool.
class Fleet {
 public:
  virtual ~Fleet() = default;

  // Called at every tick, with the number of steps that wait to be sent. Every offer is taken.
  virtual Placement place(int demand) = 0;
  // The clusters on which a step of ours could be, as of `since`. Nothing until that is known.
  virtual std::optional<aws::Result<Strings>> haunts(Instant since) = 0;

  // Whether it has something to do even with no demand.
  [[nodiscard]] virtual bool busy() const { return false; }
  // No more demand will come.
  virtual void close() {}
};

}  // namespace holdfast::emr
