#pragma once

#include <array>
#include <cstdint>

#include "fuseline/tensor.h"
#include "kernels/byte_panels.h"

// The vector code under products with 8-bit weights: one thread, one block of rows.
namespace fuseline::kernels {

// The left operand, as this CPU's tiles read it.
class ByteRows {
 public:
  // Each block of each row is rounded to the levels that span its values and zero.
  ByteRows(ConstRows a, std::int64_t rows, std::int64_t depth);
  // Nothing is lost.
  ByteRows(Rows<const std::int8_t> a, std::int64_t rows, std::int64_t depth);
  ByteRows(const ByteRows&) = delete;
  ByteRows& operator=(const ByteRows&) = delete;

  // A block of a row starts with this, and goes on with its bytes. An element is
  // step * (byte - zero). The step is NaN if some element is not finite.
  struct Levels {
    float step;
    float zero;
  };

  std::int64_t rows() const { return rows_; }
  std::int64_t depth() const { return depth_; }
  // The rows of one block.
  Rows<const std::byte> block(std::int64_t index) const {
    return {data_ + index * rows_ * stride_, stride_};
  }

 private:
  void allocate(std::int64_t bytes_for_term);

  std::int64_t rows_;
  std::int64_t depth_;
  std::int64_t stride_ = 0;
  std::byte* data_ = nullptr;
  // An allocation would show in the time of a small recurrent step.
  alignas(64) std::array<std::byte, 4096> few_;
  Tensor many_;
};

// c = a b + addend, where the addend may be c itself.
template <typename T>
struct ByteProduct {
  const ByteRows& a;
  BytePanels b;
  std::int64_t columns;
  Rows<const T> addend;  // May be absent.
  Rows<T> c;
  bool rectifies = false;  // Floats only.
  bool backwards = false;
};

// Rounded rows, and kInt8.
void multiply_bytes(const ByteProduct<float>& product);
// Exact rows, and kExactInt8.
void multiply_bytes(const ByteProduct<std::int32_t>& product);

// About how many times as fast as those of float32 the tiles for a format are.
double byte_tile_speedup(WeightFormat format);

}  // namespace fuseline::kernels
