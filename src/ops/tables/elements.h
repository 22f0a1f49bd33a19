#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/weight_arena.h"

namespace fuseline::ops {

// A table's keys or values: a growing array of one dtype, which owns the text of its strings.
// Tensors of it stay as they were when it changes: it leaves them their elements, and never frees
// text.
class Elements {
 public:
  explicit Elements(DType dtype) : dtype_(dtype) {}

  // Comes before put(): makes room for `count` elements in all, and for so many more bytes of text.
  void reserve(std::int64_t count, std::int64_t text_bytes) {
    const auto needed = static_cast<std::int64_t>(count * size_of(dtype_));
    if (needed > 0 && (!bytes_ || needed > bytes_->size() || bytes_.use_count() > 1)) {
      auto larger = std::make_shared<Tensor>(allocate_lasting(std::max(needed, 2 * used_)));
      if (bytes_) std::copy_n(bytes_->bytes(), used_, larger->mutable_bytes());
      bytes_ = std::move(larger);
    }
    if (text_bytes == 0) return;
    free_text_ =
        reinterpret_cast<char*>(text_.emplace_back(allocate_lasting(text_bytes)).mutable_bytes());
  }

  // Copies `count` elements of `source`, from `first` on, to `position`, which may be the end.
  void put(std::int64_t position, const Tensor& source, std::int64_t first, std::int64_t count) {
    if (count == 0) return;
    const auto width = static_cast<std::int64_t>(size_of(dtype_));
    used_ = std::max(used_, (position + count) * width);
    std::byte* target = bytes_->mutable_bytes() + position * width;
    if (dtype_ != DType::kString) {
      std::copy_n(source.bytes() + first * width, count * width, target);
      return;
    }
    auto* view = reinterpret_cast<std::string_view*>(target);
    for (const std::string_view text : source.data<std::string_view>().subspan(first, count)) {
      *view++ = {free_text_, text.size()};
      free_text_ = std::ranges::copy(text, free_text_).out;
    }
  }

  template <typename T>
  const T* data() const {
    return bytes_ ? reinterpret_cast<const T*>(bytes_->bytes()) : nullptr;
  }

  Tensor as_tensor(Shape shape) const {
    if (used_ == 0) return Tensor::zeros(dtype_, std::move(shape));
    return Tensor::borrow(dtype_, std::move(shape), bytes_->bytes(), bytes_);
  }

  std::int64_t memory_bytes() const {
    std::int64_t bytes = bytes_ ? bytes_->size() : 0;
    for (const Tensor& text : text_) bytes += text.size();
    return bytes;
  }

  void clear() {
    bytes_.reset();
    used_ = 0;
  }

 private:
  DType dtype_;
  std::shared_ptr<Tensor> bytes_;
  std::int64_t used_ = 0;
  std::vector<Tensor> text_;
  char* free_text_ = nullptr;
};

}  // namespace fuseline::ops
