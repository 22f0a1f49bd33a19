#include "kernels/byte_panels.h"

#include <algorithm>

#include "kernels/matmul_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/byte_panels.cc"
#include <hwy/foreach_target.h>
// Highway itself comes after foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<Tag>;
using Vector = hn::Vec<Tag>;

constexpr std::int64_t kLanes = hn::MaxLanes(Tag());
constexpr std::int64_t kPanel = 2 * kLanes;

// Rounding errors that add up along a column would all count against a row whose mean is not zero,
// as after a ReLU. So each weight is nudged against the errors so far, by too little to add much
// to its own.
constexpr float kFeedback = 1.0F / 16;
constexpr float kMostNudge = 0.2F;
// Four weights that were each rounded up by 0.5 + kMostNudge still add up to less than 3 more.
constexpr float kMostLevelUnrounded = kMostLevel - 2;
constexpr float kMostWeight = 127;

// For one vector of a float32 panel: the least that keep each weight in 8 bits and each sum of four
// in 16. It counts in quarters of a weight, whose sums cannot overflow.
Vector least_scales(const float* weights, std::int64_t depth) {
  const Tag d;
  const Vector zero = hn::Zero(d);
  Vector bounds = hn::Set(d, 1e-34F);  // So large that flushing denormals changes no sum.
  Vector largest = zero;
  Vector poison = zero;  // NaN once a weight is not finite.
  for (std::int64_t octet = 0; octet < depth; octet += kOctet) {
    for (const std::int64_t first : {octet, octet + 2}) {
      Vector positive = zero;
      Vector negative = zero;
      for (const std::int64_t k : {first, first + 1, first + 4, first + 5}) {
        const Vector quarter = hn::Mul(hn::Load(d, weights + k * kPanel), hn::Set(d, 0.25F));
        positive = hn::Add(positive, hn::Max(quarter, zero));
        negative = hn::Sub(negative, hn::Min(quarter, zero));
        largest = hn::Max(largest, hn::Abs(quarter));
        poison = hn::MulAdd(quarter, zero, poison);
      }
      bounds = hn::Max(bounds, hn::Max(positive, negative));
    }
  }
  const Vector scales = hn::Max(hn::Mul(bounds, hn::Set(d, 4 / kMostLevelUnrounded)),
                                hn::Mul(largest, hn::Set(d, 4 / kMostWeight)));
  return hn::Add(scales, poison);
}

// `floats` is a panel in float32, of whole octets.
void round_panel_impl(const float* floats, std::int64_t depth, bool is_scaled, std::int32_t* quads,
                      float* scales) {
  const Tag d;
  const IntTag ints;
  const Vector rounder = hn::Set(d, 12582912.0F);  // Adding it leaves an integer in the low bits.
  for (std::int64_t n = 0; n < kPanel; n += kLanes) {
    const Vector scale = is_scaled ? least_scales(floats + n, depth) : hn::Set(d, 1.0F);
    hn::StoreU(scale, d, scales + n);
    Vector error = hn::Zero(d);
    for (std::int64_t first = 0; first < depth; first += kQuad) {
      auto quad = hn::Zero(ints);
      for (std::int64_t k = first; k < first + kQuad; ++k) {
        const Vector level = hn::Div(hn::Load(d, floats + k * kPanel + n), scale);
        const Vector nudge = hn::Clamp(hn::Mul(error, hn::Set(d, kFeedback)),
                                       hn::Set(d, -kMostNudge), hn::Set(d, kMostNudge));
        const Vector rounded = hn::Add(hn::Add(level, nudge), rounder);
        error = hn::Add(error, hn::Sub(level, hn::Sub(rounded, rounder)));
        quad = hn::Or(hn::And(hn::ShiftRight<8>(quad), hn::Set(ints, 0xFFFFFF)),
                      hn::ShiftLeft<24>(hn::BitCast(ints, rounded)));
      }
      hn::Store(hn::IfThenElseZero(hn::RebindMask(ints, hn::Eq(scale, scale)), quad), ints,
                quads + first / kQuad * kPanel + n);
    }
  }
}

void sum_panel_impl(const std::int32_t* quads, std::int64_t terms, float* sums) {
  const IntTag ints;
  for (std::int64_t n = 0; n < kPanel; n += kLanes) {
    auto sum = hn::Zero(ints);
    for (std::int64_t i = 0; i < terms / kQuad; ++i) {
      auto quad = hn::Load(ints, quads + i * kPanel + n);
      for (int k = 0; k < kQuad; ++k, quad = hn::ShiftLeft<8>(quad)) {
        sum = hn::Add(sum, hn::ShiftRight<24>(quad));
      }
    }
    hn::StoreU(hn::ConvertTo(Tag(), sum), Tag(), sums + n);
  }
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(round_panel_impl);
HWY_EXPORT(sum_panel_impl);

namespace {

std::int64_t padded_columns(const PackedLayout& layout) {
  return (layout.columns + layout.panel_width - 1) & -layout.panel_width;
}

}  // namespace

BytePanels BytePanels::of(const PackedLayout& layout, const std::byte* bytes) {
  const std::int64_t depth = round_up(layout.depth, kOctet);
  const std::int64_t columns = padded_columns(layout);
  const auto* scales = reinterpret_cast<const float*>(bytes + depth * columns);
  return {reinterpret_cast<const std::int8_t*>(bytes),
          depth,
          layout.panel_width,
          scales,
          {scales + columns, columns}};
}

std::int64_t byte_panels_size(const PackedLayout& layout) {
  // A multiple of 4 for each column of a panel, so the next matrix starts at a whole vector too.
  const std::int64_t each = round_up(layout.depth, kOctet) +
                            (1 + byte_blocks(layout.depth)) * std::int64_t{sizeof(float)};
  return each * padded_columns(layout);
}

void pack_byte_panels(const MatrixView& matrix, const PackedLayout& layout, std::byte* bytes) {
  const BytePanels b = BytePanels::of(layout, bytes);
  const std::int64_t columns = padded_columns(layout);
  auto* const scales = reinterpret_cast<float*>(bytes + b.depth * columns);
  Tensor panel = Tensor::zeros(DType::kFloat32, {b.depth, b.width});
  float* const floats = panel.mutable_data<float>().data();
  for (std::int64_t column = 0; column < columns; column += b.width) {
    pack_panels(matrix.slice_columns(column, std::min(b.width, matrix.columns - column)), floats);
    HWY_DYNAMIC_DISPATCH(round_panel_impl)(
        floats, b.depth, layout.format == WeightFormat::kInt8,
        reinterpret_cast<std::int32_t*>(bytes + column * b.depth), scales + column);
  }
  sum_columns(b, b.depth, columns, {scales + columns, columns});
}

void unpack_byte_panels(const BytePanels& b, std::int64_t depth, std::int64_t columns,
                        MutableRows to) {
  for (std::int64_t first = 0; first < columns; first += b.width) {
    for (std::int64_t k = 0; k < depth; ++k) {
      const std::int8_t* levels = &b.at(k, first);
      for (std::int64_t n = 0; n < std::min(b.width, columns - first); ++n) {
        to[k][first + n] = static_cast<float>(levels[n * kQuad]) * b.scales[first + n];
      }
    }
  }
}

void sum_columns(const BytePanels& b, std::int64_t terms, std::int64_t columns, MutableRows sums) {
  for (std::int64_t column = 0; column < columns; column += b.width) {
    for (std::int64_t block = 0; block < byte_blocks(terms); ++block) {
      const std::int64_t k = block * kByteBlock;
      HWY_DYNAMIC_DISPATCH(sum_panel_impl)(
          reinterpret_cast<const std::int32_t*>(b.from(column).panels + k * b.width),
          std::min(kByteBlock, terms - k), sums[block] + column);
    }
  }
}

}  // namespace fuseline::kernels
#endif
