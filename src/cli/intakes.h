#pragma once

#include <list>
#include <string>
#include <vector>

#include "cli/project.h"

namespace holdfast {

// What a reader says last, if it ends because its queue is empty.
inline constexpr std::string_view kDrained = "drained";

// The processes that read intakes for `serve`, one each.
//
// SQS counts a receive even if the receiver dies, and may then dead-letter the message. So a reader
// outlives a `serve` that is killed, by just as long as it takes to store and delete what it asked
// for.
class Intakes {
 public:
  // With `until_drained`, a reader ends once its queue is empty.
  Intakes(const Project& project, bool until_drained)
      : project_(project), until_drained_(until_drained) {}

  // Has these read, and no others.
  void update(const std::vector<Intake>& intakes);

  // Passes on what they say, and replaces any that has died. With `until_drained`, that is an
  // Error.
  void tend();
  [[nodiscard]] bool drained() const { return readers_.empty(); }
  // What to wait for before tend() is called again.
  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] Instant next_event() const;

 private:
  struct Reader {
    std::string name;
    // What it cannot change by itself: its queue and region.
    std::string queue;
    pid_t pid = 0;
    // Empty while it is not running.
    Fd output;
    std::string unfinished_line;
    Instant start_at;
  };

  void start(Reader& reader) const;
  // False once it has drained its queue.
  bool listen(Reader& reader) const;

  const Project& project_;
  bool until_drained_;
  std::list<Reader> readers_;
};

}  // namespace holdfast
