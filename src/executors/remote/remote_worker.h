#pragma once

#include <set>
#include <string>

#include "ports/job_store.h"

namespace holdfast {

// worker.sh, which the build puts here.
extern const std::string_view kWorkerScript;

// The owner of a claim that worker.sh made.
struct RemoteOwner {
  // What its command gave it, which is an EMR cluster's id, or a Slurm job's name.
  std::string venue;
  // The scheduler's name for what it runs in; empty if it could not tell.
  std::string allocation;
  // On Slurm, NODE@CLUSTER.
  std::string node;

  static RemoteOwner parse(std::string_view owner);
};

// The leader's side of worker.sh, in one job store.
class RemoteWorker {
 public:
  explicit RemoteWorker(JobStore& store) : store_(store) {}

  // Puts its script in the store, unless that was done lately. Throws an Error if it cannot.
  void provide(Instant now);
  // What starts a worker, but for its tokens, which go at the end. Only after provide().
  [[nodiscard]] Strings command(const std::string& venue) const;

  // Asks the attempt's worker to stop it. send_stops() keeps trying, until it is forgotten.
  void stop(const Token& token) { unsent_stops_.insert(token); }
  void forget(const Token& token) { unsent_stops_.erase(token); }
  void send_stops();

  [[nodiscard]] JobStore& store() const { return store_; }

 private:
  JobStore& store_;
  std::string script_name_;
  Instant provide_again_;
  std::set<Token> unsent_stops_;
};

}  // namespace holdfast
