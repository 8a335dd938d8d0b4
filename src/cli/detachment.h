#pragma once

#include "base/files.h"

namespace holdfast {

// Puts the rest of the command in the background, in two steps, so that whatever goes wrong at its
// start is still reported to the caller, with its exit code.
class Detachment {
 public:
  // Forks, and returns only in the child. The parent exits as the child does, or with 0 at leave().
  // Nothing may be open yet that a fork would harm, such as the ledger.
  Detachment();

  // Lets the parent go, and lets go of the terminal and the standard streams.
  void leave();

 private:
  Fd to_parent_;
};

}  // namespace holdfast
