#include "core/interruption.h"

#include <ctime>
#include <utility>

namespace fuseline {
namespace {

thread_local Interruption* innermost_interruption = nullptr;

// It is read before every op, and this clock costs a fifth of the precise one.
std::int64_t coarse_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

Interruption::Interruption(std::function<void()> check, std::chrono::nanoseconds interval)
    : check_(std::move(check)),
      interval_nanoseconds_(interval.count()),
      outer_(std::exchange(innermost_interruption, this)),
      due_nanoseconds_(coarse_nanoseconds() + interval_nanoseconds_) {}

Interruption::~Interruption() { innermost_interruption = outer_; }

Interruption* Interruption::current() { return innermost_interruption; }

void Interruption::poll_current() {
  if (Interruption* interruption = current()) interruption->poll();
}

void Interruption::poll() {
  if (has_thrown_.load(std::memory_order_acquire)) std::rethrow_exception(thrown_);
  const std::int64_t now = coarse_nanoseconds();
  if (now < due_nanoseconds_.load(std::memory_order_relaxed) ||
      std::this_thread::get_id() != owner_) {
    return;
  }
  due_nanoseconds_.store(now + interval_nanoseconds_, std::memory_order_relaxed);
  try {
    check_();
  } catch (...) {
    thrown_ = std::current_exception();
    has_thrown_.store(true, std::memory_order_release);
    throw;
  }
}

}  // namespace fuseline
