#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "pipeline/executor_spec.h"

// What a pipeline file says, after checking. Strings that may hold `${name}` are kept as written.
namespace holdfast {

using Params = std::map<std::string, std::string, std::less<>>;
using Variables = std::map<std::string, std::string>;

// A place in the pipeline file. Lines and columns count from 1.
struct Position {
  std::uint32_t line = 1;
  std::uint32_t column = 1;

  bool operator==(const Position&) const = default;
};

// A mistake at a place in the pipeline file. Whoever knows the file's name turns it into an Error.
class Mistake : public std::runtime_error {
 public:
  template <typename... Args>
  Mistake(Position where, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(printable(fmt::format(format, std::forward<Args>(args)...))),
        where_(where) {}

  [[nodiscard]] Error in(std::string_view file) const {
    return usage_error("{}:{}:{}: {}", file, where_.line, where_.column, what());
  }

 private:
  Position where_;
};

// A name in the file that refers to an action.
struct Reference {
  std::string name;
  Position where;
};

enum class CommandKind : std::uint8_t { script, program, sleep, exception, echo };
constexpr auto names(CommandKind /*unused*/) {
  return std::array{"script", "program", "sleep", "exception", "echo"};
}

struct Command {
  CommandKind kind = CommandKind::script;
  // A program and its arguments. The other kinds have one word.
  Strings words;
};

enum class ItemSource : std::uint8_t { list, range, lines, action };
constexpr auto names(ItemSource /*unused*/) {
  return std::array{"list", "range", "lines", "action"};
}

struct ForEach {
  ItemSource source = ItemSource::list;
  // The items, the two ends, the file's path, or the action's name.
  Strings values;
  Position where;
};

struct Action {
  std::string name;
  Position where;
  std::string description;
  Command command;
  std::vector<Reference> needs;
  std::optional<ForEach> for_each;
  // 0 for no limit.
  int concurrency = 0;
  Strings outputs;
  Strings locks;
  // As by default if the action has its default lock.
  Position locks_where;
  int retries = 0;
  Duration retry_delay = 10s;
  std::optional<Duration> timeout;
  bool continue_on_error = false;
  bool enabled = true;
  bool reuse = false;
  std::string executor{kLocalExecutor};
  int cpus = 1;
  // In MiB. A job moves on to the next each time that it runs out.
  std::vector<std::int64_t> memory;
  // The most jobs that share one step or allocation of a remote executor.
  int pack = 1;
  Strings files;
  Variables env;
  // Where each comes from: "file:PATH" or "env:NAME".
  Variables secrets;
  // The parameters that it names as `${name}`. Not stored.
  std::set<std::string> mentioned;
};
using ActionPtr = std::shared_ptr<const Action>;

// Stages run one after another; the actions of a stage, side by side.
using Stages = std::vector<std::vector<Reference>>;

struct Parameter {
  std::optional<std::string> default_value;
  Position where;
  // With no default, it may still be left out.
  bool optional = false;
};
using Parameters = std::map<std::string, Parameter, std::less<>>;

// Which missed instants fire.
enum class CatchUp : std::uint8_t { last, all, none };
constexpr auto names(CatchUp /*unused*/) { return std::array{"last", "all", "none"}; }

// What becomes of an instant while the schedule's last run goes on.
enum class Overlap : std::uint8_t { queue, skip };
constexpr auto names(Overlap /*unused*/) { return std::array{"queue", "skip"}; }

struct Timing {
  // See pipeline/cron.h.
  std::string line;
  // Empty for the local one.
  std::string zone;
  CatchUp catch_up = CatchUp::last;
  Overlap overlap = Overlap::queue;
};

struct Pipeline {
  std::string name;
  Position where;
  std::string description;
  Stages stages;
  Parameters params;
  Stages on_success;
  Stages on_failure;
  Stages finally;
  std::optional<Timing> timing;
};

// An SQS queue whose messages become runs.
struct Intake {
  std::string name;
  std::string queue_url;
  // Empty for the one in the URL.
  std::string region;
  std::string target;
  // The field that names a message's run. Empty for the message's own id.
  std::string key;
  Position where;
};

struct PipelineFile {
  // As the user named it, for messages.
  std::string path;
  Parameters params;
  // Those, and the pipelines' own.
  Parameters all_params;
  Variables env;
  // In the order written.
  std::vector<ActionPtr> actions;
  std::unordered_map<std::string_view, ActionPtr> action_named;
  std::vector<Pipeline> pipelines;
  Executors executors;
  std::vector<Intake> intakes;
};

}  // namespace holdfast
