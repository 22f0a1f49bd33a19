#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace fuseline {

// Calls task(i) for each i in [0, count) on `threads` threads, as ThreadPool::run() does. But the
// caller's Interruption, and the timeout, end whatever any of the tasks is running.
void run_interruptible_tasks(std::int64_t count, int threads, std::optional<double> timeout_seconds,
                             const std::function<void(std::int64_t)>& task);

}  // namespace fuseline
