#include "fake_cluster.h"

#include <algorithm>

namespace holdfast {
namespace {

std::string variable(const Body& body, const std::string& name) {
  for (const auto& entry : body.variables) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return "";
}

}  // namespace

void FakeCluster::submit(const std::vector<Ticket>& tickets) {
  ++submissions;
  const bool throttled = throttles-- > 0;
  for (const Ticket& ticket : tickets) {
    watched_.insert(ticket.token);
    if (rejection) {
      tell(ticket.token, news::Rejected{*rejection});
    } else if (throttled || queued_.size() + running_.size() >= capacity) {
      tell(ticket.token, news::Deferred{throttled, throttled ? "rate exceeded" : "too many steps"});
    } else {
      queued_.push_back(ticket.token);
      tell(ticket.token, news::Accepted{});
    }
  }
  most_held = std::max(most_held, queued_.size() + running_.size());
}

void FakeCluster::step() {
  if (std::exchange(was_reachable_, reachable) != reachable) {
    for (const Token& token : watched_) reports_.push_back({token, news_of(token)});
  }
  running_.remove_if([&](Task& task) {
    if (reachable && to_stop_.contains(task.receipt.token)) task.receipt.stop = Stop::request;
    if (task.ends > machine_.clock && task.receipt.stop == Stop::none) return false;
    finish(task);
    return true;
  });
  if (reachable)
    std::erase_if(queued_, [&](const Token& token) { return to_stop_.contains(token); });
  for (; !queued_.empty() && running_.size() < workers; queued_.pop_front()) start(queued_.front());
}

void FakeCluster::start(const Token& token) {
  const std::string owner = "worker of " + token;
  FakeStore& store = machine_.store;
  const bool dropped = drops-- > 0;
  const bool ours = !dropped && store.claim_as_worker(token, owner) == owner;
  const auto body = Body::decode(store.peek(Part::body, token).value_or(""));
  if (!ours || !body) {
    tell(token, ended_[token] = {owner, Failure{Reason::lost, "its node went away"}});
    return;
  }
  const std::string item = variable(*body, "item");
  started.push_back(variable(*body, "HOLDFAST_ACTION") + (item.empty() ? "" : "[" + item + "]"));
  Task task{.receipt = {.token = token,
                        .version = body->version,
                        .owner = owner,
                        .exit_code = body->command[0] == "sh" ? 1 : 0,
                        .started = machine_.time()},
            .ends = machine_.clock};
  if (body->command[0] == "sleep") task.ends += parse_duration(body->command[1]).value();
  for (const auto& output : body->outputs) {
    task.receipt.outputs.push_back({output, OutputState::Kind::file, FakeMachine::kOutputBytes});
    machine_.outputs[path_from(body->directory, output)] = task.ends + output_lag;
  }
  running_.push_back(task);
  tell(token, news::Running{});
}

void FakeCluster::finish(Task& task) {
  Receipt receipt = task.receipt;
  const Token& token = task.receipt.token;
  receipt.ended = machine_.time();
  if (tamper(receipt)) machine_.store.put_late(Part::receipt, token, receipt.encode(), receipt_lag);
  tell(token, ended_[token] = {task.receipt.owner, diagnosis});
}

void FakeCluster::run_twin() { tell(running_.front().receipt.token, news::Ended{"a twin"}); }

void FakeCluster::tell(const Token& token, News news) {
  if (reachable && watched_.contains(token)) reports_.push_back({token, std::move(news)});
}

News FakeCluster::news_of(const Token& token) const {
  if (!reachable) return news::Unknown{"the cluster to answer"};
  if (const auto ended = ended_.find(token); ended != ended_.end()) return ended->second;
  if (std::ranges::count(queued_, token) > 0) return news::Accepted{};
  const auto same = [&](const Task& task) { return task.receipt.token == token; };
  return std::ranges::any_of(running_, same) ? News{news::Running{}} : News{news::Ended{}};
}

void FakeCluster::watch(const Ticket& ticket, const std::string& /*owner*/) {
  watched_.insert(ticket.token);
  reports_.push_back({ticket.token, news_of(ticket.token)});
}

void FakeCluster::stop(const Token& token) { to_stop_.insert(token); }

std::vector<Report> FakeCluster::poll() {
  step();
  return std::exchange(reports_, {});
}

Instant FakeCluster::next_poll() const {
  const bool stopping = reachable && std::ranges::any_of(running_, [&](const Task& task) {
                          return to_stop_.contains(task.receipt.token);
                        });
  return reports_.empty() && !stopping ? kNever : Instant{};
}

Instant FakeCluster::next_end() const {
  Instant next = kNever;
  for (const Task& task : running_) next = std::min(next, task.ends);
  return next;
}

void FakeCluster::lose_leader() {
  watched_.clear();
  reports_.clear();
}

}  // namespace holdfast
