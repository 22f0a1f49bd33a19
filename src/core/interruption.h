#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>

namespace fuseline {

// Lets the owner of a thread end its long calls. While it lives, whatever checks a deadline on this
// thread also calls `check`, once in each interval, and what that throws ends the call.
class Interruption {
 public:
  // The default suits a check that may have to wait milliseconds for Python's GIL.
  explicit Interruption(std::function<void()> check,
                        std::chrono::nanoseconds interval = std::chrono::milliseconds(100));
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  // This thread's innermost one, or null.
  static Interruption* current();
  // For long work that has no Context.
  static void poll_current();

  // Any thread may call it, and only the owner checks. Once a check has thrown, every poll throws
  // the same, so that the threads which share a call all leave it.
  void poll();

 private:
  std::function<void()> check_;
  std::int64_t interval_nanoseconds_;
  Interruption* outer_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::atomic<std::int64_t> due_nanoseconds_;
  std::exception_ptr thrown_;
  std::atomic<bool> has_thrown_ = false;
};

}  // namespace fuseline
