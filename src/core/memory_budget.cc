#include "core/memory_budget.h"

#include <utility>

#include "core/check.h"
#include "core/process_memory.h"

namespace fuseline {
namespace {

// Adding up the process's count costs more than a small allocation does.
constexpr std::uint64_t kLeastCheckedByProcess = 64 << 10;

thread_local MemoryBudget* innermost_budget = nullptr;

}  // namespace

MemoryBudget::MemoryBudget(std::int64_t limit, const char* name)
    : outer_(std::exchange(innermost_budget, this)), name_(name), limit_(limit) {}

MemoryBudget::~MemoryBudget() {
  if (outer_ != nullptr) outer_->used_ += used_;
  innermost_budget = outer_;
}

std::int64_t MemoryBudget::limit() {
  if (const MemoryBudget* budget = innermost_budget) return budget->limit_;
  return ProcessMemory::limit() / 2;
}

bool MemoryBudget::has_room(std::uint64_t bytes) {
  const MemoryBudget* budget = innermost_budget;
  return (budget == nullptr || budget->allows(bytes)) && ProcessMemory::has_room(bytes);
}

void MemoryBudget::expect_room(std::uint64_t bytes) {
  const MemoryBudget* budget = innermost_budget;
  if (budget != nullptr && !budget->allows(bytes)) refuse(bytes);
  if (bytes >= kLeastCheckedByProcess) ProcessMemory::expect_room(bytes);
}

void MemoryBudget::spend(std::uint64_t bytes) {
  MemoryBudget* budget = innermost_budget;
  if (budget == nullptr) return;
  if (!budget->allows(bytes)) refuse(bytes);
  budget->used_ += static_cast<std::int64_t>(bytes);
}

void MemoryBudget::refund(std::uint64_t bytes) noexcept {
  if (MemoryBudget* budget = innermost_budget) budget->used_ -= static_cast<std::int64_t>(bytes);
}

bool MemoryBudget::allows(std::uint64_t bytes) const {
  return std::cmp_less_equal(bytes, limit_) && used_ <= limit_ - static_cast<std::int64_t>(bytes);
}

void MemoryBudget::refuse(std::uint64_t bytes) {
  const MemoryBudget& budget = *innermost_budget;
  fail(ErrorCode::kResourceExhausted, "{} bytes on top of {} in use are over the limit {}={}",
       bytes, budget.used_ > 0 ? budget.used_ : 0, budget.name_, budget.limit_);
}

}  // namespace fuseline
