#include "report/json.h"

namespace holdfast {
namespace {

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json{};
}

Json or_null(const std::optional<Time>& time) { return time ? Json(format_utc(*time)) : Json{}; }

}  // namespace

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json text_or_null(const std::string& text) { return text.empty() ? Json{} : Json(text); }

Json run_json(const Run& run, const Wait& wait) {
  Json object;
  object["id"] = run.id;
  object["state"] = name_of(run.state());
  object["targets"] = run.targets;
  object["params"] = run.params;
  object["key"] = or_null(run.key);
  object["priority"] = run.priority;
  object["created"] = format_utc(run.created);
  object["started"] = or_null(run.started);
  object["ended"] = or_null(run.ended);
  object["leader"] =
      run.leader_alive ? Json{{"host", run.leader.host}, {"pid", run.leader.pid}} : Json{};
  object["waiting_for"] = text_or_null(wait.what);
  object["waiting_until"] = or_null(wait.until);
  return object;
}

Json job_json(const Job& job) {
  Json object;
  object["action"] = job.key.action;
  object["item"] = text_or_null(job.key.item);
  object["state"] = name_of(job.state);
  object["reason"] = job.failure ? Json(name_of(job.failure->reason)) : Json{};
  object["message"] = job.failure ? Json(job.failure->message) : Json{};
  object["exit_code"] = or_null(job.exit_code);
  object["attempts"] = job.attempts;
  object["deferrals"] = job.deferrals;
  object["version"] = job.version;
  object["waiting_for"] = text_or_null(job.wait.what);
  object["waiting_until"] = or_null(job.wait.until);
  object["started"] = or_null(job.started);
  object["ended"] = or_null(job.ended);
  object["warnings"] = job.warnings;
  object["reused_from"] = or_null(job.reused_from);
  object["hook"] = job.hook;
  return object;
}

Json lock_json(const LockLine& lock) {
  const bool led = lock.run && lock.run->leader_alive;
  const Json foreign_pid = lock.foreign ? or_null(parse_integer(lock.foreign->pid)) : Json{};
  Json object;
  object["name"] = lock.name;
  object["run"] = lock.run ? Json(lock.run->id) : Json{};
  object["state"] = lock.run ? Json(name_of(lock.run->state())) : Json{};
  object["pid"] = led ? Json(lock.run->leader.pid) : foreign_pid;
  object["host"] = led ? Json(lock.run->leader.host) : Json{};
  object["file"] = lock.foreign ? Json(lock.foreign->path) : Json{};
  object["since"] = or_null(lock.since);
  object["waiting"] = lock.waiting;
  object["waiting_count"] = lock.waiting_count;
  return object;
}

}  // namespace holdfast
