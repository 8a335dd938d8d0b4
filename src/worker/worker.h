#pragma once

#include <string>

namespace holdfast {

inline constexpr std::string_view kWorkerVerb = "internal-worker";

// The local worker's whole life: runs what the leader on kChannelFd orders, and returns once that
// leader has gone and every job has its receipt. TERM stops all its jobs.
void run_worker(const std::string& presence_path);

}  // namespace holdfast
