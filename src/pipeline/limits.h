#pragma once

#include <cstddef>

// The limits that docs/pipeline-file.md states.
namespace holdfast {

inline constexpr std::size_t kMaxFileBytes = 64U << 20U;
inline constexpr std::size_t kMaxNesting = 32;
inline constexpr std::size_t kMaxActions = 100'000;
inline constexpr std::size_t kMaxNameBytes = 1000;
inline constexpr std::size_t kMaxJobs = 10'000'000;
inline constexpr std::size_t kMaxLocks = 1'000'000;
inline constexpr std::size_t kMaxItemFileBytes = 512U << 20U;
inline constexpr std::size_t kMaxShippedFileBytes = 1U << 30U;
inline constexpr std::size_t kMaxItemBytes = 64U << 10U;
// Linux takes no longer argument or environment variable: 128 KiB, with its final NUL.
inline constexpr std::size_t kMaxWordBytes = (128U << 10U) - 1;

}  // namespace holdfast
