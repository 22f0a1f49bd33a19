#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "fuseline/tensor.h"
#include "kernels/matrix.h"

namespace fuseline::kernels {

// How one weight is stored.
enum class WeightFormat : std::uint8_t { kFloat32 };

// Where each weight of a depth x columns matrix lies. The matrix is cut into panels of adjacent
// columns, the last one padded with zeros, and each panel is stored row after row. This is all that
// packed weights know of a CPU: they suit any target that chooses the same layout.
struct PackedLayout {
  WeightFormat format = WeightFormat::kFloat32;
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  std::int64_t panel_width = 1;

  static PackedLayout for_this_cpu(std::int64_t depth, std::int64_t columns);

  // Whether the tiles' vectors run along the depth, rather than across a panel.
  bool is_by_columns() const { return panel_width == 1; }
  std::int64_t byte_size() const;

  friend bool operator==(const PackedLayout& a, const PackedLayout& b) = default;
};

// The right operands of products: matrices of one size, in the order that the tiles read them.
class PackedWeights {
 public:
  PackedWeights() = default;
  explicit PackedWeights(const MatrixView& matrix) { assign(matrix); }
  // `count` matrices, one after another in `bytes`, which is aligned to 64. A format with too few
  // bits for a weight's range has float32 `scales`, one for each column of each matrix.
  PackedWeights(const PackedLayout& layout, std::int64_t count, Tensor bytes, Tensor scales = {});

  // Becomes one matrix, in the same memory if it fits.
  void assign(const MatrixView& matrix);
  // `matrix` has the layout's size.
  void pack(std::int64_t index, const MatrixView& matrix);
  void unpack(std::int64_t index, MutableRows to) const;

  const PackedLayout& layout() const { return layout_; }
  std::int64_t depth() const { return layout_.depth; }
  std::int64_t columns() const { return layout_.columns; }
  std::int64_t count() const { return count_; }
  std::span<const std::byte> bytes() const;
  const Tensor& scales() const { return scales_; }

  // The panels of a matrix in the format kFloat32.
  const float* floats(std::int64_t index = 0) const {
    const std::int64_t offset = index == 0 ? 0 : index * layout_.byte_size();
    return reinterpret_cast<const float*>(bytes_.bytes() + offset);
  }

  // Bit for bit.
  friend bool operator==(const PackedWeights& a, const PackedWeights& b);

 private:
  PackedLayout layout_;
  std::int64_t count_ = 0;
  Tensor bytes_;
  Tensor scales_;
};

using SharedWeights = std::shared_ptr<const PackedWeights>;

inline SharedWeights pack_shared(const MatrixView& matrix) {
  return std::make_shared<const PackedWeights>(matrix);
}

}  // namespace fuseline::kernels
