#include "executors/local/local_executor.h"

#include <csignal>

#include "base/host.h"
#include "worker/worker.h"

namespace holdfast {
namespace {

constexpr Duration kVigilInterval = 50ms;

}  // namespace

LocalExecutor::Worker LocalExecutor::start_worker(const std::string& presence_path) {
  // A worker may end long after its executor, so the kernel is left to reap it.
  std::ignore = std::signal(SIGCHLD, SIG_IGN);
  auto [ours, theirs] = Channel::pair();
  // This path is the running program, even after an upgrade has replaced its file.
  const pid_t pid = spawn({.program = "/proc/self/exe",
                           .arguments = {"holdfast", std::string{kWorkerVerb}, presence_path},
                           .directory = "/",
                           .descriptors = {{theirs.fd(), kChannelFd}}});
  const auto status = process_status(pid);
  return {{host_name(), boot_id(), pid, status ? status->start_ticks : 0}, std::move(ours)};
}

void LocalExecutor::submit(const std::vector<Ticket>& tickets) {
  if (!worker_) worker_ = start_worker(presence_.path());
  for (const Ticket& ticket : tickets) {
    worker_->channel.send({ticket.store, ticket.token},
                          ticket.lock_file != nullptr ? ticket.lock_file->descriptor() : -1);
    ordered_.emplace(ticket.token, ticket);
    reports_.push_back({ticket.token, news::Running{}});
  }
}

void LocalExecutor::watch(const Ticket& ticket, const std::string& owner) {
  if (ordered_.contains(ticket.token)) return;
  watched_.insert_or_assign(ticket.token, Vigil{ticket, owner});
  next_vigil_ = {};
}

void LocalExecutor::stop(const Token& token) {
  if (worker_ && ordered_.contains(token)) {
    signal_worker(worker_->process, mark_of(token));
  } else if (const auto vigil = watched_.find(token); vigil != watched_.end()) {
    vigil->second.stop();
    next_vigil_ = {};
  }
}

void LocalExecutor::forget(const Token& token) {
  ordered_.erase(token);
  watched_.erase(token);
}

std::vector<Report> LocalExecutor::poll() {
  if (worker_) hear_worker(*worker_);
  if (!watched_.empty() && steady_now() >= next_vigil_) keep_vigil();
  return std::exchange(reports_, {});
}

void LocalExecutor::hear_worker(Worker& worker) {
  while (const auto notice = worker.channel.receive_notice()) {
    if (!notice->trouble.empty()) {
      const Error error{Exit::broken, notice->trouble, notice->cause};
      if (notice->token.empty()) throw Error{error};
      reports_.push_back({notice->token, news::Broken{error}});
    } else if (ordered_.erase(notice->token) > 0) {
      reports_.push_back({notice->token, news::Ended{worker.process.text()}});
    }
  }
  if (!worker.channel.closed()) return;
  for (const auto& [token, ticket] : std::exchange(ordered_, {})) {
    watch(ticket, worker.process.text());
  }
  worker_.reset();
}

void LocalExecutor::keep_vigil() {
  next_vigil_ = steady_now() + kVigilInterval;
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    const auto found = entry->second.look(presence_);
    if (found) reports_.push_back({entry->first, *found});
    const bool over = found && std::holds_alternative<news::Ended>(*found);
    entry = over ? watched_.erase(entry) : std::next(entry);
  }
}

Instant LocalExecutor::next_poll() const {
  if (!reports_.empty()) return {};
  return watched_.empty() ? kNever : next_vigil_;
}

std::string LocalExecutor::site() const { return boot_id(); }

}  // namespace holdfast
