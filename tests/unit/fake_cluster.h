#pragma once

#include <deque>
#include <functional>
#include <list>
#include <set>

#include "fake_machine.h"
#include "ports/exchange.h"
#include "ports/executor.h"

namespace holdfast {

// A remote executor with workers that keep the protocol. It outlives its leaders, and keeps its own
// record of what ran. `test: {sleep: ...}` takes that long, and `test: {exception: ...}` fails.
class FakeCluster final : public Executor {
 public:
  explicit FakeCluster(FakeMachine& machine) : machine_(machine) {}

  // How many jobs it holds, and how many of those run at once.
  std::size_t capacity = 1'000'000;
  std::size_t workers = 1'000'000;
  // How many of the next submissions it throttles, and how many of the next jobs it drops
  // unstarted.
  int throttles = 0;
  int drops = 0;
  std::optional<std::string> rejection;
  // While false, it takes no request to stop, and can tell nothing.
  bool reachable = true;
  // What it says of a job that has ended; nothing means that it went well.
  std::optional<Failure> diagnosis;
  Duration receipt_lag{};
  Duration output_lag{};
  // May change a receipt, or lose it by returning false.
  std::function<bool(Receipt&)> tamper = [](Receipt&) { return true; };

  // "action" or "action[item]", in the order in which they started.
  Strings started;
  int submissions = 0;
  std::size_t most_held = 0;

  // Starts and ends what is due.
  void step();
  [[nodiscard]] Instant next_end() const;
  void lose_leader();
  // A late copy of the request for the oldest job arrives, and its worker exits at once.
  void run_twin();

  void submit(const std::vector<Ticket>& tickets) override;
  void watch(const Ticket& ticket, const std::string& owner) override;
  void stop(const Token& token) override;
  void forget(const Token& token) override { watched_.erase(token); }
  std::vector<Report> poll() override;
  [[nodiscard]] Instant next_poll() const override;
  [[nodiscard]] bool remote() const override { return true; }
  [[nodiscard]] std::string site() const override { return "cluster"; }

 private:
  struct Task {
    Receipt receipt;
    Instant ends;
  };

  void start(const Token& token);
  void finish(Task& task);
  void tell(const Token& token, News news);
  [[nodiscard]] News news_of(const Token& token) const;

  FakeMachine& machine_;
  std::deque<Token> queued_;
  std::list<Task> running_;
  std::map<Token, news::Ended> ended_;
  std::set<Token> watched_;
  std::set<Token> to_stop_;
  std::vector<Report> reports_;
  bool was_reachable_ = true;
};

}  // namespace holdfast
