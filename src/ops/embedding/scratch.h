#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/context.h"

namespace fuseline::ops {

// Holds the temporaries that a lookup's pointers lead into.
class Scratch {
 public:
  explicit Scratch(Context& context) : context_(context) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Context& context() const { return context_; }

  // The elements stay where they are; the reference lasts until the next one is held.
  Tensor& hold(Tensor tensor) { return tensors_.emplace_back(std::move(tensor)); }

  template <Element T>
  T* allocate(std::int64_t count) {
    if (static_cast<std::uint64_t>(count) <= kLargestInline / sizeof(T) &&
        inline_used_ + kLargestInline <= inline_.size()) {
      T* const start = reinterpret_cast<T*>(inline_.data() + inline_used_);
      inline_used_ += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
      return start;
    }
    return hold(context_.allocate(kDTypeOf<T>, {count})).template mutable_data<T>().data();
  }

  // The elements of an int32 or int64 tensor, in place if they are int64.
  const std::int64_t* int64s(const Tensor& tensor) {
    if (tensor.dtype() == DType::kInt64) return tensor.data<std::int64_t>().data();
    const auto narrow = tensor.data<std::int32_t>();
    auto* wide = allocate<std::int64_t>(tensor.size());
    for (std::size_t i = 0; i < narrow.size(); ++i) wide[i] = narrow[i];
    return wide;
  }

 private:
  static constexpr std::size_t kAlignment = 8;
  static constexpr std::size_t kLargestInline = 256;

  Context& context_;
  // With one row, a tensor for each column's id would cost more than the lookup.
  alignas(kAlignment) std::array<std::byte, 8 * kLargestInline> inline_;
  std::size_t inline_used_ = 0;
  std::vector<Tensor> tensors_;
};

}  // namespace fuseline::ops
