#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

namespace fuseline {

class MemoryShare;

// The memory that the whole process holds, for all its models and calls, and the limit on it. The
// tensor allocator reports its large blocks here, and fuseline-server reports its heap too.
class ProcessMemory {
 public:
  // By default, all that the machine and the process's control groups allow.
  static std::int64_t limit();
  static void set_limit(std::int64_t bytes);
  static std::int64_t used();

  // Whether this thread may take so much more, within its MemoryShare if it has one. Cached blocks
  // are freed to make room.
  static bool has_room(std::uint64_t bytes);
  // Throws kResourceExhausted unless has_room().
  static void expect_room(std::uint64_t bytes);
  // Counts the bytes if there is room for them. Two threads cannot both get the same room.
  static bool try_take(std::uint64_t bytes);
  [[noreturn]] static void refuse(std::uint64_t bytes);

  // Bytes that this thread has taken, or with a minus sign given back, whatever the limit. Each
  // malloc() of the server calls it. Inlined there, it finds the thread's data without the dynamic
  // linker, which may itself allocate.
  static void count(std::int64_t bytes) noexcept {
    if (of_thread_.stripe == nullptr) of_thread_.stripe = &deal_stripe();
    *of_thread_.stripe += bytes;
    of_thread_.taken += bytes;
  }
  // The same for bytes that only pass between this thread and a cache.
  static void count_for_thread(std::int64_t bytes) noexcept;

 private:
  friend class MemoryShare;

  struct OfThread {
    std::atomic<std::int64_t>* stripe;
    std::int64_t taken;
    const MemoryShare* share;
  };

  static std::atomic<std::int64_t>& deal_stripe() noexcept;

  static constinit thread_local OfThread of_thread_;
};

// While it lives, this thread must leave as much memory free as it holds. So one greedy request
// gets half of the free memory, n of them get 1/(n+1) each, and there is room left for a small one
// (the dynamic threshold of Choudhury and Hahne, from packet switches).
class MemoryShare {
 public:
  struct Options {
    std::int64_t held = 0;  // What it has already, such as the request's message.
    std::int64_t most_left_free = std::numeric_limits<std::int64_t>::max();
  };

  explicit MemoryShare(const Options& options);
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare();

  // This thread's innermost one, or null.
  static const MemoryShare* current();

  std::int64_t held() const;
  // How much must stay free once it has taken so much more.
  std::int64_t left_free_after(std::int64_t bytes) const;

 private:
  const MemoryShare* outer_;
  std::int64_t origin_;  // The thread's count at which it would hold nothing.
  std::int64_t most_left_free_;
};

}  // namespace fuseline
