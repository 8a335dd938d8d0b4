#include "engine/body.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/s3_url.h"
#include "pipeline/expand.h"
#include "pipeline/stored_plan.h"

namespace holdfast {
namespace {

Body make_body(const BodyParts& parts) {
  const auto& [ledger, run, plan, action, attempt, values, summary] = parts;
  const std::string& item = attempt.job.item;
  Body body{
      .version = attempt.version,
      .directory = parent_of(run.file),
      .command = with_secrets(command_line(action, run.params, item), action, run.params, item),
      .variables = job_variables(plan, action, run.params, values, item),
      .outputs = output_paths(action, run.params, item),
      .timeout = action.timeout};
  body.variables.insert(
      body.variables.end(),
      {fmt::format("HOLDFAST_RUN={}", run.id), "HOLDFAST_ACTION=" + action.name,
       fmt::format("HOLDFAST_ATTEMPT={}", attempt.number),
       "HOLDFAST_STARTED=" + format_utc(run.started.value_or(run.created)),
       run.ending ? "HOLDFAST_RESULT=" + name_of(*run.ending) : "HOLDFAST_RESULT"});
  for (const std::string& output : body.outputs) {
    if (in_s3(output) && S3Url::parse(output).value_or(S3Url{}).key.empty()) {
      throw usage_error("the output {} is not s3://BUCKET/KEY", output);
    }
  }
  return body;
}

// A file keeps its place below the pipeline file, so that one script works here and there.
std::string place_of(const std::string& written) {
  const auto path = std::filesystem::path{written}.lexically_normal();
  return path.is_absolute() || *path.begin() == ".." ? path.filename() : path;
}

}  // namespace

Body make_local_body(const BodyParts& parts) {
  Body body = make_body(parts);
  body.params = run_file_name(parts.ledger, parts.run.id, parts.attempt.origin);
  if (!parts.run.message.empty()) body.message = body.params;
  if (parts.summary) body.summary = body.params;
  if (parts.action.command.kind == CommandKind::echo && parts.action.secrets.empty())
    body.says = body.command.back() + "\n";
  return body;
}

Body make_remote_body(const BodyParts& parts, const Executor& executor, Machine& machine,
                      JobStore& store) {
  const JobKey& job = parts.attempt.job;
  Body body = make_body(parts);
  body.params = encode_params(parts.run.params);
  body.message = parts.run.message;
  body.summary = parts.summary;
  body.job = stable_hash(fmt::format("{} {}\n{}\n{}", run_prefix(parts.ledger, job.run),
                                     format_utc(parts.run.created), job.action, job.item));
  if (executor.shares_files()) return body;

  const std::string directory = std::exchange(body.directory, "");
  for (const std::string& written : file_paths(parts.action, parts.run.params, job.item)) {
    Shipment file = machine.ship(store, parts.ledger, path_from(directory, written));
    file.path = place_of(written);
    const auto other = std::ranges::find(body.files, file.path, &Shipment::path);
    if (other != body.files.end() && other->name != file.name) {
      throw usage_error("two of its files would both be {}", file.path);
    }
    body.files.push_back(std::move(file));
  }
  return body;
}

}  // namespace holdfast
