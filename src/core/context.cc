#include "core/context.h"

#include <algorithm>
#include <chrono>

#include "core/check.h"
#include "core/interruption.h"
#include "core/memory_budget.h"

namespace fuseline {
namespace {

std::int64_t now_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void check_fits(DType dtype, const Shape& shape, std::size_t limit) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(shape.element_count(), size_of(dtype), &bytes) || bytes > limit) {
    fail(ErrorCode::kResourceExhausted, "a tensor of {}{} is over the limit of {} bytes", dtype,
         shape, limit);
  }
}

}  // namespace

Context::Context(const Options& options)
    : threads_(options.threads != nullptr ? options.threads : &ThreadPool::serial()),
      interruption_(Interruption::current()),
      memory_limit_(options.memory_limit != 0 ? options.memory_limit : MemoryBudget::limit()) {
  if (!options.timeout_seconds) return;
  const double seconds = *options.timeout_seconds;
  FL_CHECK(seconds >= 0, "expected a timeout of at least 0 seconds, found {}", seconds);
  constexpr double kForever = 1e9;
  deadline_nanoseconds_ =
      now_nanoseconds() + static_cast<std::int64_t>(std::min(seconds, kForever) * 1e9);
}

Tensor Context::allocate(DType dtype, Shape shape) const {
  check_fits(dtype, shape, memory_limit_);
  return Tensor::uninitialized(dtype, std::move(shape));
}

Tensor Context::zeros(DType dtype, Shape shape) const {
  check_fits(dtype, shape, memory_limit_);
  return Tensor::zeros(dtype, std::move(shape));
}

void Context::expect_room(std::int64_t count, std::size_t bytes_each) const {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > memory_limit_) {
    fail(ErrorCode::kResourceExhausted, "{} items of {} bytes are over the limit of {} bytes",
         count, bytes_each, memory_limit_);
  }
  MemoryBudget::expect_room(bytes);
}

char* Context::allocate_text(std::size_t bytes) {
  if (bytes > free_text_.size() || free_text_.empty()) {
    if (bytes > memory_limit_ - std::min(text_bytes_, memory_limit_)) {
      fail(ErrorCode::kResourceExhausted,
           "the text made by this call is over the limit of {} bytes", memory_limit_);
    }
    // Blocks double in size, within bounds.
    const std::size_t block = std::max(bytes, std::clamp<std::size_t>(text_bytes_, 4000, 1 << 20));
    Tensor& text = text_blocks_.emplace_back(
        Tensor::uninitialized(DType::kUInt8, {static_cast<std::int64_t>(block)}));
    free_text_ = {reinterpret_cast<char*>(text.mutable_bytes()), block};
    text_bytes_ += block;
  }
  char* start = free_text_.data();
  free_text_ = free_text_.subspan(bytes);
  return start;
}

std::string_view Context::store_text(std::string_view text) {
  char* copy = allocate_text(text.size());
  return {copy, text.copy(copy, text.size())};
}

Tensor Context::detach(Tensor result) {
  if (result.dtype() != DType::kString) return result;
  // Many views may share one long string, which the copy repeats for each.
  std::size_t bytes = 0;
  for (const std::string_view text : result.data<std::string_view>()) bytes += text.size();
  check_fits(DType::kUInt8, {static_cast<std::int64_t>(bytes)}, MemoryBudget::limit());
  return result.clone();
}

void Context::check_clock() const {
  if (interruption_ != nullptr) interruption_->poll();
  if (deadline_nanoseconds_ != 0 && now_nanoseconds() >= deadline_nanoseconds_) {
    fail(ErrorCode::kDeadlineExceeded, "the call ran past its timeout");
  }
}

}  // namespace fuseline
