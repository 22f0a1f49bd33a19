#include "kernels/epilogue.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/epilogue.cc"
#include <hwy/foreach_target.h>
// Highway itself comes after foreach_target.h.
#include <hwy/highway.h>

#include "kernels/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

template <bool kIsWhole>
HWY_INLINE hn::Vec<Tag> load_lanes(const float* from, std::int64_t lanes) {
  return kIsWhole ? hn::LoadU(Tag(), from) : load_first(Tag(), from, lanes);
}

// The vector at column `n` of the epilogue's first row.
template <Activation kActivation, bool kIsWhole>
HWY_INLINE hn::Vec<Tag> finished(const Epilogue& row, const float* sums, std::int64_t n,
                                 std::int64_t lanes) {
  auto y = load_lanes<kIsWhole>(sums + n, lanes);
  if (row.scale != nullptr) y = hn::Mul(y, load_lanes<kIsWhole>(row.scale + n, lanes));
  if (row.bias.data != nullptr) y = hn::Add(y, load_lanes<kIsWhole>(row.bias.data + n, lanes));
  y = activated(Tag(), kActivation, y, row.alpha);
  if (row.residual.data == nullptr) return y;
  return hn::Add(y, load_lanes<kIsWhole>(row.residual.data + n, lanes));
}

template <Activation kActivation>
HWY_INLINE void activate_run(float alpha, const float* sums, std::int64_t count, float* c) {
  for (; count >= kLanes; count -= kLanes, sums += kLanes, c += kLanes) {
    hn::StoreU(activated(Tag(), kActivation, hn::LoadU(Tag(), sums), alpha), Tag(), c);
  }
  if (count == 0) return;
  store_first(activated(Tag(), kActivation, load_first(Tag(), sums, count), alpha), Tag(), c,
              count);
}

template <Activation kActivation>
void apply_epilogue(const Epilogue& epilogue, ConstRows sums, std::int64_t rows,
                    std::int64_t columns, MutableRows c) {
  const auto is_dense = [&](ConstRows part) { return !part.data || part.stride == columns; };
  if (epilogue.scale == nullptr && is_dense(sums) && is_dense(c) && is_dense(epilogue.bias) &&
      is_dense(epilogue.residual)) {
    columns *= std::exchange(rows, 1);  // Narrow rows then fill whole vectors.
  }
  // The tests for absent terms would show in the time of a lone activation.
  if (!epilogue.scale && !epilogue.bias.data && !epilogue.residual.data) {
    for (std::int64_t r = 0; r < rows; ++r)
      activate_run<kActivation>(epilogue.alpha, sums[r], columns, c[r]);
    return;
  }
  for (std::int64_t r = 0; r < rows; ++r) {
    const Epilogue row = epilogue.from(r);
    std::int64_t n = 0;
    for (; n + kLanes <= columns; n += kLanes) {
      hn::StoreU(finished<kActivation, true>(row, sums[r], n, kLanes), Tag(), c[r] + n);
    }
    if (const std::int64_t rest = columns - n; rest > 0) {
      store_first(finished<kActivation, false>(row, sums[r], n, rest), Tag(), c[r] + n, rest);
    }
  }
}

template <int... kActivations>
EpilogueKernel look_up(Activation activation, std::integer_sequence<int, kActivations...> /*all*/) {
  static constexpr EpilogueKernel kKernels[] = {
      &apply_epilogue<static_cast<Activation>(kActivations)>...};
  return kKernels[static_cast<int>(activation)];
}

EpilogueKernel epilogue_kernel_impl(Activation activation) {
  return look_up(activation, std::make_integer_sequence<int, kActivationCount>());
}

}  // namespace
}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(epilogue_kernel_impl);

EpilogueKernel epilogue_kernel(Activation activation) {
  return HWY_DYNAMIC_DISPATCH(epilogue_kernel_impl)(activation);
}

}  // namespace fuseline::kernels
#endif
