#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "fuseline/tensor.h"
#include "kernels/matrix.h"

namespace fuseline::kernels {

// How one weight is stored.
enum class WeightFormat : std::uint8_t {
  kFloat32,
  kFloat16,    // Rounded, with no scale. The arithmetic is float32's.
  kInt8,       // Rounded, with a scale for each column. Products round their left operand too.
  kExactInt8,  // Whole numbers in [-128, 127], for multiply_exactly() alone.
};

constexpr DType dtype_of(WeightFormat format) {
  if (format == WeightFormat::kFloat32) return DType::kFloat32;
  return format == WeightFormat::kFloat16 ? DType::kFloat16 : DType::kInt8;
}

constexpr std::int64_t weight_bytes(WeightFormat format) {
  if (format == WeightFormat::kFloat32) return 4;
  return format == WeightFormat::kFloat16 ? 2 : 1;
}

// Where each weight of a depth x columns matrix lies. The matrix is cut into panels of adjacent
// columns, the last one padded with zeros, and each panel is stored row after row; 8-bit formats
// interleave their rows, as byte_panels.h says. This is all that packed weights know of a CPU:
// they suit any target that chooses the same layout.
struct PackedLayout {
  WeightFormat format = WeightFormat::kFloat32;
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  std::int64_t panel_width = 1;

  static PackedLayout for_this_cpu(std::int64_t depth, std::int64_t columns,
                                   WeightFormat format = WeightFormat::kFloat32);

  // Whether the tiles' vectors run along the depth, rather than across a panel.
  bool is_by_columns() const { return panel_width == 1; }
  bool has_integers() const {
    return format == WeightFormat::kInt8 || format == WeightFormat::kExactInt8;
  }
  // Of one matrix, with its scales.
  std::int64_t byte_size() const;

  friend bool operator==(const PackedLayout& a, const PackedLayout& b) = default;
};

// The right operands of products: matrices of one size, in the order that the tiles read them.
class PackedWeights {
 public:
  PackedWeights() = default;
  explicit PackedWeights(const MatrixView& matrix, WeightFormat format = WeightFormat::kFloat32) {
    assign(matrix, format);
  }
  // `count` matrices, one after another in `bytes`, which is aligned to 64.
  PackedWeights(const PackedLayout& layout, std::int64_t count, Tensor bytes);

  // Becomes one matrix, in the same memory if it fits.
  void assign(const MatrixView& matrix, WeightFormat format = WeightFormat::kFloat32);
  // `matrix` has the layout's size.
  void pack(std::int64_t index, const MatrixView& matrix);
  // Gives the weights as the format has rounded them.
  void unpack(std::int64_t index, MutableRows to) const;

  const PackedLayout& layout() const { return layout_; }
  WeightFormat format() const { return layout_.format; }
  std::int64_t depth() const { return layout_.depth; }
  std::int64_t columns() const { return layout_.columns; }
  std::int64_t count() const { return count_; }
  std::span<const std::byte> bytes() const;

  const std::byte* matrix_bytes(std::int64_t index = 0) const {
    return bytes_.bytes() + (index == 0 ? 0 : index * layout_.byte_size());
  }
  // In a floating format, where row `term` of the panel that starts at `column` lies.
  const void* panel_row(std::int64_t index, std::int64_t column, std::int64_t term) const {
    return matrix_bytes(index) +
           (column * depth() + term * layout_.panel_width) * weight_bytes(format());
  }
  // The panels of a matrix in the format kFloat32.
  const float* floats(std::int64_t index = 0) const {
    return reinterpret_cast<const float*>(matrix_bytes(index));
  }

  // Bit for bit.
  friend bool operator==(const PackedWeights& a, const PackedWeights& b);

 private:
  PackedLayout layout_;
  std::int64_t count_ = 0;
  Tensor bytes_;
};

using SharedWeights = std::shared_ptr<const PackedWeights>;

inline SharedWeights pack_shared(const MatrixView& matrix,
                                 WeightFormat format = WeightFormat::kFloat32) {
  return std::make_shared<const PackedWeights>(matrix, format);
}

// What `format` would lose of a matrix: the RMS error of its worst column, over that column's RMS.
// Infinite if a weight is not finite or would not stay so. Zero for kFloat32.
double rounding_error(const MatrixView& matrix, WeightFormat format);

}  // namespace fuseline::kernels
