#include "cli/access_check.h"

#include <array>
#include <set>

#include "aws/sqs.h"
#include "base/events.h"
#include "base/host.h"
#include "cli/cloud.h"
#include "executors/emr/inspection.h"
#include "executors/slurm/commands.h"

namespace holdfast {
namespace {

using Findings = std::vector<aws::Access>;

Findings try_s3(aws::S3& s3, const std::string& location) {
  const S3Url url = S3Url::parse(fmt::format("{}/check-{:016x}", location, random_bits())).value();
  const auto attempt = [&]<typename T>(const char* right, const T& /*result*/, auto start) {
    return aws::access_from(fmt::format("s3:{} on {}", right, location),
                            aws::await<T>(s3.gateway(), start));
  };
  return {attempt("ListBucket", std::vector<aws::Object>{},
                  [&](const auto& done) { s3.list(url, true, done); }),
          attempt("PutObject", aws::Nothing{},
                  [&](const auto& done) {
                    s3.put_if_absent(url, std::make_shared<const std::string>("check"), done);
                  }),
          attempt("GetObject", std::optional<std::string>{},
                  [&](const auto& done) { s3.get(url, "", done); }),
          attempt("DeleteObject", aws::Nothing{}, [&](const auto& done) { s3.remove(url, done); })};
}

Findings try_store(Project& project, const ExecutorSpec& spec) {
  JobStore& store = project.job_store(project.run_options(), &spec);
  if (in_s3(store.location())) return try_s3(project.cloud().s3, store.location());
  aws::Access access{"writing in " + store.location()};
  try {
    store.prepare();
  } catch (const Error& error) {
    access.problem = error.what();
  }
  return {access};
}

aws::Access try_command(std::string what, const Strings& words, std::string_view input = "") {
  Subprocess command = slurm::start(words, input);
  for (std::array<pollfd, 1> source{{{command.fd(), POLLIN}}};;
       wait_for(source, command.deadline())) {
    if (const auto ending = command.poll())
      return {std::move(what), ending->status == 0 ? "" : slurm::complaint_in(*ending)};
  }
}

// Each different request, at the largest memory that it may come to.
Findings try_slurm(const PipelineFile& file, const ExecutorSpec& spec) {
  Findings findings{try_command("squeue", slurm::squeue_words())};
  if (!findings[0].problem.empty()) return findings;
  std::set<Strings> tried;
  const auto try_request = [&](const std::string& what, Strings words) {
    words.emplace_back("--test-only");
    if (tried.insert(words).second) findings.push_back(try_command(what, words, "#!/bin/sh\n"));
  };
  try_request("sbatch", slurm::sbatch_words(spec.slurm, {}, 1));
  for (const ActionPtr& action : file.actions) {
    if (action->executor != spec.name || !action->enabled) continue;
    const Resources largest{action->cpus, action->memory.empty() ? 0 : action->memory.back(),
                            action->timeout};
    try_request("sbatch for " + action->name,
                slurm::sbatch_words(spec.slurm, largest,
                                    static_cast<std::size_t>(action->for_each ? action->pack : 1)));
  }
  return findings;
}

// A receive counts against a message, so this asks for more than SQS ever gives.
Findings try_queue(Project& project, const Intake& intake) {
  aws::Queue queue{project.cloud().network, intake.queue_url, intake.region};
  const auto finding = [](const char* right, const auto& result) {
    const auto* failure = std::get_if<aws::Failure>(&result);
    return aws::access_from(right, result,
                            failure != nullptr && failure->code.find("Queue") == std::string::npos);
  };
  return {finding("sqs:ReceiveMessage", queue.receive(aws::Queue::kMostAtOnce + 1, 0s)),
          finding("sqs:DeleteMessage", queue.remove({"holdfast-check"}))};
}

}  // namespace

std::vector<AccessReport> check_access(Project& project) {
  std::vector<AccessReport> reports;
  for (const auto& [name, spec] : project.file().executors) {
    Findings findings = spec.type == ExecutorType::slurm
                            ? try_slurm(project.file(), spec)
                            : emr::try_rights(project.cloud().emr(spec.region), spec.emr);
    std::ranges::move(try_store(project, spec), std::back_inserter(findings));
    reports.push_back({"executor " + name, std::move(findings)});
  }
  for (const Intake& intake : project.file().intakes) {
    reports.push_back({"intake " + intake.name, try_queue(project, intake)});
  }
  return reports;
}

}  // namespace holdfast
