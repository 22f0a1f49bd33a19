#pragma once

#include <cstdint>

namespace fuseline {

// While it lives, the tensors that this thread makes may hold at most `limit` bytes at a time. One
// more is refused with kResourceExhausted before it is allocated. Budgets nest.
class MemoryBudget {
 public:
  // `name` is what the user calls this limit.
  MemoryBudget(std::int64_t limit, const char* name);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();

  // Of this thread's innermost budget. Without one, half of the process's limit.
  static std::int64_t limit();
  // In that budget, and in the process.
  static bool has_room(std::uint64_t bytes);
  // Throws unless has_room(). For memory outside tensors, which is not counted afterwards.
  static void expect_room(std::uint64_t bytes);

  // For the allocator. spend() throws past the budget's limit.
  static void spend(std::uint64_t bytes);
  static void refund(std::uint64_t bytes) noexcept;

 private:
  bool allows(std::uint64_t bytes) const;
  [[noreturn]] static void refuse(std::uint64_t bytes);

  MemoryBudget* outer_;
  const char* name_;
  std::int64_t limit_;
  std::int64_t used_ = 0;  // Below 0 after older tensors are freed.
};

}  // namespace fuseline
