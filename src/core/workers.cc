#include "core/workers.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "core/denormals.h"
#include "core/interruption.h"
#include "core/machine_limits.h"

namespace fuseline {
namespace {

// Long enough to bridge the gap between two kernels of one call, and short enough that an idle pool
// does not slow the rest of the process.
constexpr std::chrono::microseconds kSpinTime{500};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Whether `done` came to hold within kSpinTime.
template <typename Done>
bool spin_until(const Done& done) {
  const auto limit = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 16; ++i) {
      if (done()) return true;
      relax();
    }
    // On a busy machine, the thread that is waited for may need this very core.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < limit);
  return false;
}

// The caller claims tasks like any worker, and waits only for the workers that joined in. So a job
// finishes even if none ever wakes.
class Team {
 public:
  explicit Team(int workers) : unstarted_(workers) {}

  // False if the team is busy.
  bool try_run(const WorkerJob& job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (unstarted_ > 0) start();
    job_ = job;
    failed_task_ = job.tasks;
    next_task_ = 0;
    open_ = true;
    announce();
    claim_tasks();
    open_ = false;
    const std::exception_ptr interruption = wait_for_workers();
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (interruption) std::rethrow_exception(interruption);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  void start() {
    try {
      for (; unstarted_ > 0; --unstarted_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      unstarted_ = 0;  // The system has no more; these will do.
    }
  }

  // Only the caller can check its Interruption, which the workers' tasks then see. Returns what
  // that threw.
  std::exception_ptr wait_for_workers() {
    std::exception_ptr interruption;
    while (!spin_until([&] { return inside_ == 0; })) {
      try {
        if (!interruption) Interruption::poll_current();
      } catch (...) {
        interruption = std::current_exception();
      }
    }
    return interruption;
  }

  void announce() {
    ++epoch_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  [[noreturn]] void serve() {
    const FlushDenormals flush;
    for (std::uint64_t seen = 0;;) {
      const auto announced = [&] { return epoch_ != seen; };
      if (!spin_until(announced)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, announced);
        --sleepers_;
      }
      seen = epoch_;
      ++inside_;
      if (open_) claim_tasks();
      --inside_;
    }
  }

  void claim_tasks() {
    for (std::int64_t task = next_task_++; task < job_.tasks; task = next_task_++) {
      try {
        job_.run_task(job_.body, task);
      } catch (...) {
        // Tasks are claimed in order, so every lower one has started and may still fail.
        next_task_ = job_.tasks;
        const std::lock_guard lock(mutex_);
        if (task < failed_task_) {
          failed_task_ = task;
          failure_ = std::current_exception();
        }
      }
    }
  }

  int unstarted_;
  std::atomic<bool> busy_ = false;

  WorkerJob job_;
  std::int64_t failed_task_ = 0;
  std::exception_ptr failure_;

  std::atomic<std::int64_t> next_task_ = 0;
  std::atomic<int> inside_ = 0;
  std::atomic<bool> open_ = false;

  // Idle workers watch this cache line, and nothing else.
  alignas(64) std::atomic<std::uint64_t> epoch_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

using Teams = std::deque<Team>;

// By their number of workers. A team lasts as long as the process.
constinit std::array<std::atomic<Teams*>, kMostThreads> teams_by_size{};

// The child of a fork() has none of the workers, and starts its own.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  for (std::atomic<Teams*>& teams : teams_by_size) teams = nullptr;
});

// As many as fit the cores, each with its caller.
Teams& teams_of(int workers) {
  Teams* teams = teams_by_size[workers].load(std::memory_order_acquire);
  if (teams != nullptr) return *teams;
  auto made = std::make_unique<Teams>();
  for (int i = std::max(usable_cores() / (workers + 1), 1); i > 0; --i) made->emplace_back(workers);
  return teams_by_size[workers].compare_exchange_strong(teams, made.get()) ? *made.release()
                                                                           : *teams;
}

}  // namespace

bool try_run_on_workers(int workers, const WorkerJob& job) {
  return std::ranges::any_of(teams_of(workers), [&](Team& team) { return team.try_run(job); });
}

}  // namespace fuseline
