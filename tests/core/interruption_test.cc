#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <thread>

#include "core/context.h"
#include "core/interruptible_tasks.h"
#include "core/interruption.h"
#include "support/checks.h"

namespace fuseline {
namespace {

[[noreturn]] void run_until_stopped(const Context& context) {
  for (;;) context.check_deadline();
}

TEST(Interruption, ReachesAWorkerAfterTheCallerHasFinishedItsShare) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> has_worker_begun = false;
  std::atomic<bool> has_caller_finished = false;
  const Interruption interruption(
      [&] {
        if (has_caller_finished) throw std::range_error("stop");
      },
      std::chrono::milliseconds(1));
  const Context context;
  const auto task = [&](std::int64_t) {
    if (std::this_thread::get_id() != caller) {
      has_worker_begun = true;
      run_until_stopped(context);
    }
    while (!has_worker_begun) std::this_thread::yield();
    has_caller_finished = true;
  };
  EXPECT_THROW(ThreadPool(2).run(2, task), std::range_error);
}

TEST(InterruptibleTasks, EndWithTheCallersInterruption) {
  for (const int threads : {1, 3}) {
    const Interruption interruption([] { throw std::range_error("stop"); },
                                    std::chrono::milliseconds(10));
    EXPECT_THROW(run_interruptible_tasks(5, threads, std::nullopt,
                                         [](std::int64_t) { run_until_stopped(Context()); }),
                 std::range_error);
  }
}

TEST(InterruptibleTasks, ShareOneTimeout) {
  for (const int threads : {1, 3}) {
    const auto run = [&] {
      run_interruptible_tasks(5, threads, 0.01, [](std::int64_t) { run_until_stopped(Context()); });
    };
    EXPECT_TRUE(test::refuses(run, "timeout", ErrorCode::kDeadlineExceeded));
  }
}

}  // namespace
}  // namespace fuseline
