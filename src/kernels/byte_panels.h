#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/packed_weights.h"

// The 8-bit formats of packed weights.
//
// A panel holds its terms in quads: four adjacent terms of one column fill a 32-bit lane, which is
// what the CPUs' dot products read. After the panels come a scale for each column, and then each
// column's sum over each block of the depth, which takes away the zero of a rounded row.
namespace fuseline::kernels {

inline constexpr std::int64_t kQuad = 4;
// The depth is padded with zeros to whole pairs of quads.
inline constexpr std::int64_t kOctet = 8;
// A row of a has a scale for each block of so many terms. A block's sums stay below 2^24, so that
// both int32 and float32 hold them exactly.
inline constexpr std::int64_t kByteBlock = 512;

// AVX2 sums the products of terms 0, 1, 4 and 5 of an octet in 16 bits, and likewise the other
// four. Rows of a are rounded to [0, kMostLevel]. Among those four weights of kInt8, neither the
// positive ones nor the negative ones add up to more than kMostLevel. So no sum leaves 16 bits.
// Sharing the bits equally between the operands gives the least error.
inline constexpr int kMostLevel = 181;
static_assert(kMostLevel * kMostLevel <= 32767);

// A block's sum meets its column's scale before its row's. Beyond this, that could overflow.
inline constexpr float kLargestByteWeight = 1e33F;
static_assert(double{kLargestByteWeight} * kByteBlock * kMostLevel < 3e38);

// One matrix, or a part of it.
struct BytePanels {
  static BytePanels of(const PackedLayout& layout, const std::byte* bytes);
  static BytePanels of(const PackedWeights& weights, std::int64_t index = 0) {
    return of(weights.layout(), weights.matrix_bytes(index));
  }

  // From the start of a panel.
  BytePanels from(std::int64_t column) const {
    return {panels + column * depth, depth, width, scales + column, sums.from(0, column)};
  }
  const std::int8_t& at(std::int64_t term, std::int64_t column) const {
    const std::int64_t lane = column & (width - 1);
    return panels[(column - lane) * depth + term / kQuad * kQuad * width + lane * kQuad +
                  term % kQuad];
  }

  const std::int8_t* panels;
  std::int64_t depth;  // With its padding.
  std::int64_t width;
  const float* scales;
  ConstRows sums;  // A row for each block.
};

// No terms make one block too, as an empty sum is still stored.
constexpr std::int64_t byte_blocks(std::int64_t depth) {
  return depth <= kByteBlock ? 1 : divide_up(depth, kByteBlock);
}

std::int64_t byte_panels_size(const PackedLayout& layout);
// A column of kInt8 that has a NaN or an infinity becomes all NaNs.
void pack_byte_panels(const MatrixView& matrix, const PackedLayout& layout, std::byte* bytes);
void unpack_byte_panels(const BytePanels& b, std::int64_t depth, std::int64_t columns,
                        MutableRows to);

// Each column's sums over the blocks of its first `terms` terms. Both counts include the padding.
void sum_columns(const BytePanels& b, std::int64_t terms, std::int64_t columns, MutableRows sums);

}  // namespace fuseline::kernels
