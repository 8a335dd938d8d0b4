#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ports/lock_files.h"
#include "ports/records.h"

namespace holdfast {

// What a job asks of a scheduler.
struct Resources {
  int cpus = 1;
  // 0 for the scheduler's default.
  std::int64_t memory_mib = 0;
  std::optional<Duration> time;

  bool operator==(const Resources&) const = default;
};

// All that an executor is told of an attempt. It holds no text of the user's.
struct Ticket {
  Token token;
  // The job store's location.
  std::string store;
  // What site() was when the attempt was issued.
  std::string site;
  // Null if the run has none. Valid only during the call.
  const LockFile* lock_file = nullptr;
  // When the job's timeout has passed. The worker enforces it; this is for a job whose worker died.
  std::optional<Time> overdue;
  // Its run's place in line.
  Rank rank;
  // Stands for its action's name.
  std::int64_t action = 0;
  Resources resources;
  // How many such tickets that follow each other may share a worker.
  int pack = 1;
};

namespace news {

// The executor has it in hand, and will send it or refuse it later; or its scheduler holds it back.
struct Held {
  // What it waits for.
  std::string what;
  // Whether that is room.
  bool full = false;

  bool operator==(const Held&) const = default;
};
// Handed over, and not yet started.
struct Accepted {
  // What it waits for.
  std::string what = "its executor to start it";
};
// Certainly not taken; try later.
struct Deferred {
  bool throttled = false;
  std::string why;
};
// It will never start. The engine fences it, to be sure.
struct Rejected {
  std::string why;
};
struct Running {
  // Anything unusual about it.
  std::string note;
};
// The executor cannot tell, and keeps trying to.
struct Unknown {
  std::string why;
  // None of its processes is to be seen, so it need not take up a slot.
  bool idle = false;
};
// Its worker cannot go on, as when the job store is full. This ends the leader's work on the run.
struct Broken {
  Error error;
};
// A worker for the token has ended, with all that it started, or there is no trace of one. The
// executor says no more of the token unless it is asked to watch it again.
struct Ended {
  // As that worker would name itself in a claim; empty if there is no trace.
  std::string owner;
  // Nothing if the executor saw it end well.
  std::optional<Failure> failure;
  // The machine has restarted since, and may have forgotten a claim.
  bool claim_may_be_lost = false;
  // The worker itself reported that the job ran, whatever the job store shows.
  bool completed = false;
  // If it never started, no launch has failed: it only stood behind another job, or in line.
  bool blameless = false;
};

}  // namespace news

using News = std::variant<news::Held, news::Accepted, news::Deferred, news::Rejected, news::Running,
                          news::Unknown, news::Broken, news::Ended>;

struct Report {
  Token token;
  News news;
};

// Where jobs run. No call waits for a job or for a remote service: answers come through poll().
class Executor {
 public:
  virtual ~Executor() = default;

  // Starts a worker on each token, in order. Each gets a report. Once one is deferred, so are all
  // after it. A request whose fate is unknown is never sent again before it has been looked for.
  virtual void submit(const std::vector<Ticket>& tickets) = 0;
  // Reports on an attempt that may have been submitted, by anyone. `owner` is its claim's, or empty
  // if that is not known yet.
  virtual void watch(const Ticket& ticket, const std::string& owner) = 0;
  // Asks that the attempt be stopped. Only an Ended report confirms it.
  virtual void stop(const Token& token) = 0;
  // The attempt is fenced or given up, and its verdict does not wait: frees what it holds, if it
  // can.
  virtual void abandon(const Token& token) { stop(token); }
  // No more reports are wanted.
  virtual void forget(const Token& token) = 0;
  // The same for an attempt that is still open, and is left to another leader.
  virtual void let_go(const Token& token) { forget(token); }

  // Throws an Error if the executor cannot work at all.
  virtual std::vector<Report> poll() = 0;
  // When poll() is next worth calling, short of an event from outside.
  [[nodiscard]] virtual Instant next_poll() const = 0;

  // For a leader that is about to exit and has forgotten every token: gives back what the executor
  // holds. False while that awaits an event.
  virtual bool wind_down() { return true; }

  // Whether its jobs run elsewhere: their writes may show late, and their receipts are polled for.
  [[nodiscard]] virtual bool remote() const = 0;
  // Whether the leader can see the files that its jobs write.
  [[nodiscard]] virtual bool shares_files() const { return true; }
  // Whether it may know better than a worker why a job was killed.
  [[nodiscard]] virtual bool diagnoses() const { return false; }
  // The most tickets that it is worth having in hand at once.
  [[nodiscard]] virtual int appetite() const { return 256; }
  [[nodiscard]] virtual std::string site() const = 0;
};

}  // namespace holdfast
