#pragma once

#include <sys/types.h>

#include <vector>

#include "ports/exchange.h"
#include "worker/process_tree.h"

namespace holdfast {

// Starts a body's command in this process's environment, as changed by the body's variables. Its
// output goes to `log`, and it inherits `keep`. Throws an Error if it cannot be started.
pid_t launch(const Body& body, Mark mark, int log, const std::vector<int>& keep);

// The likely reason why a command was not found.
std::string explain_not_found(const Body& body);

}  // namespace holdfast
