#include "fuseline/eager_threads.h"

#include <atomic>

#include "core/check.h"
#include "core/machine_limits.h"
#include "core/thread_pool.h"

namespace fuseline {
namespace {

constinit std::atomic<int> chosen_threads = 0;

}  // namespace

void set_eager_threads(int threads) {
  if (threads < 0 || threads > kMostThreads) {
    fail(ErrorCode::kBadValue, "the number of threads must be in [0, {}], found {}", kMostThreads,
         threads);
  }
  chosen_threads = threads != 0 ? threads : ThreadPool::available_threads();
}

int eager_threads() {
  int threads = chosen_threads.load(std::memory_order_relaxed);
  if (threads != 0) return threads;
  chosen_threads.compare_exchange_strong(threads, ThreadPool::available_threads());
  return chosen_threads;
}

}  // namespace fuseline
