#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>

#include "core/check.h"
#include "core/thread_pool.h"
#include "support/checks.h"

namespace fuseline {
namespace {

constexpr double kHeavy = 1e6;

bool covers_each_once(ThreadPool& pool, std::int64_t count) {
  std::vector<int> visits(count);
  pool.parallel_for(count, kHeavy, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) ++visits[i];
  });
  return std::count(visits.begin(), visits.end(), 1) == count;
}

TEST(ThreadPool, CoversEveryIndexOnce) {
  ThreadPool pool(3);
  for (int count = 0; count < 200; ++count) ASSERT_TRUE(covers_each_once(pool, count));
}

TEST(ThreadPool, DoesNotForkForLittleWork) {
  EXPECT_EQ(ThreadPool(4).parts_for(1000, 1.0), 1);
  EXPECT_GE(ThreadPool(4).parts_for(1000, kHeavy), 4);
}

TEST(ThreadPool, ServesSeveralCallersAndCallsFromInside) {
  ThreadPool pool(2);
  std::atomic<int> covered = 0;
  const auto call = [&] {
    for (int i = 0; i < 50; ++i) {
      pool.run(4, [&](std::int64_t /*task*/) { covered += covers_each_once(pool, 9) ? 1 : 0; });
    }
  };
  std::thread other(call);
  call();
  other.join();
  EXPECT_EQ(covered, 400);
}

TEST(ThreadPool, ThrowsTheLowestFailureAndStaysUsable) {
  ThreadPool pool(3);
  const auto fail_from_five = [](std::int64_t task) { FL_CHECK(task < 5, "task {}.", task); };
  for (int i = 0; i < 50; ++i) {
    ASSERT_TRUE(test::refuses([&] { pool.run(12, fail_from_five); }, "task 5."));
  }
  EXPECT_TRUE(covers_each_once(pool, 100));
}

TEST(ThreadPool, AllPoolsShareTheSameWorkers) {
  const auto thread_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  std::vector<ThreadPool> pools(20, ThreadPool(2));
  ASSERT_TRUE(covers_each_once(pools[0], 100));
  const auto before = thread_count();
  for (ThreadPool& pool : pools) ASSERT_TRUE(covers_each_once(pool, 100));
  EXPECT_LE(thread_count(), before);
}

TEST(ThreadPool, WorksInTheChildOfAFork) {
  auto pool = std::make_unique<ThreadPool>(2);
  ASSERT_TRUE(covers_each_once(*pool, 100));
  const pid_t child = fork();
  if (child == 0) {
    const bool covered = covers_each_once(*pool, 100);
    pool.reset();
    _exit(covered ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace fuseline
