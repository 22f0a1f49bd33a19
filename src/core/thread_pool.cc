#include "core/thread_pool.h"

#include <algorithm>

#include "core/check.h"
#include "core/machine_limits.h"
#include "core/workers.h"

namespace fuseline {
namespace {

// The least work that is worth waking a worker and moving its share between caches. On Zen 3, 20
// microseconds made small recurrent layers 15% slower on two threads than on one.
constexpr double kLeastTaskNanoseconds = 40'000;
// A few tasks for each thread even out a worker that starts late.
constexpr int kTasksPerThread = 4;

}  // namespace

ThreadPool::ThreadPool(int threads) : size_(threads) {
  FL_CHECK(threads >= 1 && threads <= kMostThreads, "expected 1 to {} threads, found {}",
           kMostThreads, threads);
}

int ThreadPool::available_threads() { return std::min(usable_cores(), kMostThreads); }

ThreadPool& ThreadPool::serial() {
  static ThreadPool pool(1);
  return pool;
}

std::int64_t ThreadPool::parts_for(std::int64_t count, double nanoseconds_each) const {
  if (size_ == 1 || count <= 1) return 1;
  const double worthwhile = static_cast<double>(count) * nanoseconds_each / kLeastTaskNanoseconds;
  const std::int64_t most = std::min<std::int64_t>(count, size_ * kTasksPerThread);
  const auto parts =
      static_cast<std::int64_t>(std::clamp(worthwhile, 1.0, static_cast<double>(most)));
  return parts > size_ ? parts / size_ * size_ : parts;
}

void ThreadPool::run_erased(std::int64_t tasks, const void* body, Trampoline trampoline) {
  if (tasks > 1 && size_ > 1 && try_run_on_workers(size_ - 1, {tasks, body, trampoline})) return;
  for (std::int64_t task = 0; task < tasks; ++task) trampoline(body, task);
}

}  // namespace fuseline
