#include "cli/options.h"

#include <array>

#include "cli/verbs/verbs.h"

namespace holdfast {
namespace {

using enum OptionSpec::Scope;

// clang-format off
constexpr auto kOptions = std::to_array<OptionSpec>({
  {"file", "-f", global, "FILE", "The pipeline file (holdfast.yaml)"},
  {"config", "", global, "FILE", "Read settings from this INI file's [etl] section"},
  {"json", "", global, "", "Print the result as JSON"},

  {"state-dir", "", setting, "DIR", "Where state is kept (.holdfast beside the file)"},
  {"ledger", "", setting, "URL", "A postgresql:// URL, to share the ledger between hosts (SQLite)"},
  {"lock-dir", "", setting, "DIR", "Where lock files go (locks in the state directory)"},
  {"lock-file-prefix", "", setting, "TEXT", "What their names start with (etlv2_)"},
  {"job-store", "", setting, "DIR", "Where receipts and logs go (store in the state directory)"},
  {"job-store-timeout", "--jobStoreTimeout", setting, "DURATION", "How far the job store may lag behind a remote executor (30s)"},
  {"requeue-delay", "", setting, "DURATION", "How long a full executor is left alone (60s)"},

  {"param", "-p", verb, "NAME=VALUE", "Set a parameter"},
  {"jobs", "-j", verb, "N", "Slots for local jobs (the number of cores)"},
  {"wait", "", verb, "", "Wait for locks; --wait=DURATION gives up after that long"},
  {"keep-going", "-k", verb, "", "After a failure, run all that does not depend on it"},
  {"dry-run", "-n", verb, "", "Show what would run, and run nothing"},
  {"force", "", verb, "", "Run jobs even if they could be reused"},
  {"only", "", verb, "", "Take what the targets need as met"},
  {"from", "", verb, "ACTION", "Run this action again, and all that comes after it"},
  {"quiet", "-q", verb, "", "Print nothing unless a run fails"},
  {"detach", "", verb, "", "Once the run has its locks, print its id and go on in the background"},
  {"key", "", verb, "KEY", "A name for the run, so that it is made only once"},
  {"priority", "", verb, "N", "Higher goes first (0)"},
  {"batch", "", verb, "FILE", "Queue a run for each JSON line of FILE; - for standard input"},
  {"dates", "", verb, "FIRST..LAST", "Queue a run for each period that starts in these days"},
  {"every", "", verb, "PERIOD", "day, week or month (day)"},
  {"queue", "", verb, "", "Hand the runs to serve"},
  {"until-idle", "", verb, "", "Exit when nothing is queued or running"},
  {"state", "", verb, "STATE", "Select runs in this state"},
  {"target", "", verb, "NAME", "Select runs of this pipeline or action"},
  {"since", "", verb, "WHEN", "Select runs active since a duration ago, or since a date"},
  {"limit", "", verb, "N", "Show this many runs; 0 for all (20)"},
  {"assume-dead", "", verb, "", "Release the locks even if a job's end cannot be confirmed"},
  {"follow", "", verb, "", "Keep printing until the jobs end"},
  {"item", "", verb, "ITEM", "Only the jobs for this item"},
  {"attempt", "", verb, "N", "This attempt, rather than the last"},
  {"executors", "", verb, "", "Also try the access that each executor and intake needs"},
  {"older-than", "", verb, "DURATION", "Only runs that ended this long ago (30d)"},
});

constexpr auto kVerbs = std::to_array<VerbSpec>({
  {"run", verbs::run, "TARGET", 0, -1, "param jobs wait keep-going dry-run force only item quiet key detach",
   "Run pipelines or actions, in this order"},
  {"resume", verbs::resume, "RUN", 0, -1, "jobs wait keep-going dry-run from quiet detach queue state target since",
   "Go on with an interrupted, failed or cancelled run"},
  {"submit", verbs::submit, "TARGET", 0, -1, "param key priority batch dates every keep-going force only item",
   "Queue a run for serve, and print its id"},
  {"serve", verbs::serve, "", 0, 0, "jobs keep-going until-idle quiet", "Lead queued runs, fire schedules and read intakes"},
  {"status", verbs::status, "RUN", 0, 1, "limit state target since", "Show recent runs, or one run's jobs"},
  {"logs", verbs::logs, "RUN [ACTION]", 1, 2, "follow item attempt", "Print what jobs printed"},
  {"wait", verbs::wait, "RUN", 1, 1, "quiet", "Wait for a run, and exit as it did"},
  {"cancel", verbs::cancel, "RUN", 0, -1, "assume-dead quiet state target since", "Stop runs, and wait until they have stopped"},
  {"locks", verbs::locks, "", 0, 0, "", "Show who holds which lock, and who waits"},
  {"pool", verbs::pool, "[reap]", 0, 1, "", "Show EMR clusters, their leases and steps; `pool reap` ends idle ones"},
  {"check", verbs::check, "", 0, 0, "quiet executors", "Validate the pipeline file"},
  {"list", verbs::list, "", 0, 0, "", "List the pipelines and actions"},
  {"init", verbs::init, "", 0, 0, "", "Write a starter pipeline file"},
  {"gc", verbs::gc, "", 0, 0, "older-than quiet", "Delete the history and logs of old runs"},
  {"migrate", verbs::migrate, "", 0, 0, "", "Move the SQLite ledger into the database that --ledger names"},
  {"intake", verbs::intake, "NAME", 1, 1, "until-idle", ""},
});
// clang-format on

}  // namespace

std::span<const OptionSpec> all_options() { return kOptions; }
std::span<const VerbSpec> all_verbs() { return kVerbs; }

}  // namespace holdfast
