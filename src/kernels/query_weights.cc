#include "kernels/query_weights.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/query_weights.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

void combine_panels(const PackedWeights& for_keys, const PackedWeights& for_products,
                    const float* query, float* to) {
  constexpr std::int64_t kPanel = 2 * kLanes;
  const Tag d;
  const std::int64_t depth = for_keys.depth();
  const std::int64_t scaled = for_products.depth();
  for (std::int64_t column = 0; column < for_keys.columns(); column += kPanel) {
    const float* a = for_keys.floats() + column * depth;
    const float* b = for_products.floats() + column * scaled;
    float* const panel = to + column * depth;
    for (std::int64_t k = 0; k < scaled; ++k) {
      const auto factor = hn::Set(d, query[k]);
      for (std::int64_t at = k * kPanel; at < (k + 1) * kPanel; at += kLanes) {
        hn::Store(hn::MulAdd(factor, hn::Load(d, b + at), hn::Load(d, a + at)), d, panel + at);
      }
    }
    std::copy(a + scaled * kPanel, a + depth * kPanel, panel + scaled * kPanel);
  }
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(combine_panels);

namespace {

// For weights of a few columns. Being shallower, those of the products may still be one panel.
void combine_columns(const PackedWeights& for_keys, const PackedWeights& for_products,
                     const float* query, float* to) {
  const std::int64_t row_stride = for_products.layout().panel_width;
  std::copy_n(for_keys.floats(), for_keys.depth() * for_keys.columns(), to);
  for (std::int64_t column = 0; column < for_keys.columns(); ++column, to += for_keys.depth()) {
    const std::int64_t lane = column % row_stride;
    const float* b = for_products.floats() + (column - lane) * for_products.depth() + lane;
    for (std::int64_t k = 0; k < for_products.depth(); ++k) to[k] += query[k] * b[k * row_stride];
  }
}

}  // namespace

QueryWeights::QueryWeights(const PackedWeights& for_keys, const PackedWeights& for_products)
    : for_keys_(for_keys),
      for_products_(for_products),
      bytes_(Tensor::uninitialized(DType::kUInt8, {for_keys.layout().byte_size()})),
      combined_(for_keys.layout(), 1, bytes_) {}

const PackedWeights& QueryWeights::for_query(const float* query) {
  auto* const to = reinterpret_cast<float*>(bytes_.mutable_bytes());
  if (for_keys_.layout().is_by_columns()) {
    combine_columns(for_keys_, for_products_, query, to);
  } else {
    HWY_DYNAMIC_DISPATCH(combine_panels)(for_keys_, for_products_, query, to);
  }
  return combined_;
}

}  // namespace fuseline::kernels
#endif
