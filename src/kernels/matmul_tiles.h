#pragma once

#include <cstdint>

#include "kernels/epilogue.h"
#include "kernels/packed_weights.h"

// The vector code under multiply(): one thread, one block of rows.
namespace fuseline::kernels {

// Sums go back to c after this many terms, which keeps a's share in the L2 cache and bounds the
// rounding error. On Zen 3, 256 was up to 5% slower for an LSTM of 512 units.
inline constexpr std::int64_t kDepthBlock = 512;

// c = epilogue(a b + addend), where the addend may be c itself.
struct ProductBlock {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t panel_depth;  // More than `depth` if b is only some rows of its panels.
  std::int64_t columns;
  ConstRows a;
  const void* b;
  ConstRows addend;  // May be absent.
  MutableRows c;
  // For panels, at most one of these two.
  const Epilogue* epilogue = nullptr;
  bool rectifies = false;
  bool backwards = false;
  // Whether to fetch the `rows` rows of a that follow this block, rather than b's next panel.
  bool prefetches_a = false;
  // Unless it is 0, each tile's rows of a start so far after the last tile's, and `rows` makes
  // whole tiles. Each row of the tiles can then run through memory by itself.
  std::int64_t a_tile_stride = 0;
  WeightFormat format = WeightFormat::kFloat32;  // Panels may be in kFloat16 too.
};

// A panel is two vectors' worth of adjacent columns, stored row after row. The last panel of a
// matrix is padded with zeros.
std::int64_t panel_width();
void pack_panels(const MatrixView& matrix, float* panels);

// The most rows whose sums are in registers together.
std::int64_t tile_height();
inline constexpr std::int64_t kTileHeightByColumns = 4;

// Whether the tiles widen float16 about as fast as they read it.
bool has_float16_loads();

// For a b in panels.
void multiply_panels(const ProductBlock& block);
// For a b stored column after column.
void multiply_columns(const ProductBlock& block);

}  // namespace fuseline::kernels
