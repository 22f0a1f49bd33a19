#include "core/interruptible_tasks.h"

#include <chrono>

#include "core/context.h"
#include "core/interruption.h"
#include "core/thread_pool.h"

namespace fuseline {

void run_interruptible_tasks(std::int64_t count, int threads, std::optional<double> timeout_seconds,
                             const std::function<void(std::int64_t)>& task) {
  const Context whole({.timeout_seconds = timeout_seconds});
  ThreadPool(threads).run(count, [&](std::int64_t i) {
    whole.check_deadline();
    const Interruption interruption([&] { whole.check_deadline(); }, std::chrono::milliseconds(1));
    task(i);
  });
}

}  // namespace fuseline
