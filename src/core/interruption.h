#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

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

  // Any thread may call it, and only the owner's checks.
  void poll();

 private:
  std::function<void()> check_;
  std::int64_t interval_nanoseconds_;
  Interruption* outer_;
  std::atomic<std::int64_t> due_nanoseconds_;
};

}  // namespace fuseline
