#include "core/weight_arena.h"

#include <algorithm>
#include <bit>

#include "core/blocks.h"
#include "core/memory_budget.h"
#include "core/storage.h"

namespace fuseline {
namespace {

constexpr std::size_t kMegabyte = std::size_t{1} << 20U;
constexpr std::size_t kLeastBytes = kMegabyte / 16;
constexpr std::size_t kMostBytes = 4 * kMegabyte;  // Larger blocks have huge pages of their own.
// Limits count a slab's unused end too, so slabs grow with the model, between these sizes.
constexpr std::size_t kSmallestSlab = 8 * kMegabyte;
constexpr std::size_t kLargestSlab = 64 * kMegabyte;
// A model smaller than this fits the TLB as it is, and would pay for a mostly empty huge page.
constexpr std::size_t kBytesBeforeSlabs = 4 * kMegabyte;

}  // namespace

Tensor WeightArena::allocate(DType dtype, const Shape& shape) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(shape.element_count(), size_of(dtype), &bytes) ||
      bytes < kLeastBytes || bytes >= kMostBytes) {
    return Tensor::uninitialized(dtype, shape);
  }
  handed_out_ += bytes;
  if (handed_out_ < kBytesBeforeSlabs) return Tensor::uninitialized(dtype, shape);
  if (!slab_ || used_ + bytes > slab_->size()) {
    // With its header, a slab fills a whole number of huge pages.
    const std::size_t size = std::clamp(std::bit_floor(handed_out_), kSmallestSlab, kLargestSlab) -
                             sizeof(detail::Storage);
    // Under a tight limit, the unused end could refuse the model.
    if (!MemoryBudget::has_room(2 * size)) return Tensor::uninitialized(dtype, shape);
    slab_ = std::make_shared<Tensor>(
        Tensor::uninitialized(DType::kUInt8, {static_cast<std::int64_t>(size)}));
    used_ = 0;
  }
  std::byte* const start = slab_->mutable_bytes() + used_;
  used_ += (bytes + detail::kAlignment - 1) / detail::kAlignment * detail::kAlignment;
  const auto leave = [slab = slab_, bytes](void* place) { discard_pages(place, bytes); };
  return Tensor::borrow(dtype, shape, start, std::shared_ptr<void>(start, leave));
}

Tensor allocate_lasting(std::int64_t bytes) {
  MemoryBudget::expect_room(bytes);
  const std::shared_ptr<void> block(new_block(bytes), [bytes](void* start) {
    MemoryBudget::refund(bytes);
    free_block(start, bytes);
  });
  MemoryBudget::spend(bytes);
  return Tensor::borrow(DType::kUInt8, {bytes}, block.get(), block);
}

}  // namespace fuseline
