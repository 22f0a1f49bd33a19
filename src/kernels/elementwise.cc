#include "kernels/elementwise.h"

#include <cmath>
#include <initializer_list>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fuseline::kernels::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
using F = FloatFunction;
constexpr std::int64_t kLanes = hn::MaxLanes(D());

HWY_INLINE V splat(float value) { return hn::Set(D(), value); }
HWY_INLINE V one_where(hn::Mask<D> mask) { return hn::IfThenElseZero(mask, splat(1)); }

// The quotient undoes the rounding of 1 + x.
HWY_INLINE V log1p(V x) {
  const V u = hn::Add(x, splat(1));
  const V rounded = hn::Sub(u, splat(1));
  const V log_u = log(D(), u);
  const V y = hn::IfThenElse(hn::Eq(rounded, x), log_u, hn::Mul(log_u, hn::Div(x, rounded)));
  return hn::IfThenElse(hn::Eq(u, splat(1)), x, y);
}

// A minimax rational on [-4, 4], where erf rounds to 1: relative error 2.5e-8 before rounding.
HWY_INLINE V erf(V x) {
  const V inside = clamp(D(), x, -4, 4);
  const V x2 = hn::Mul(inside, inside);
  const V p = polynomial(D(), x2, 1.986782439e-6F, 2.845668311e-4F, 3.883369601e-3F,
                         5.310182358e-2F, 1.935456118e-1F, 1.128379139F);
  const V q = polynomial(D(), x2, 3.742022520e-5F, 1.185578064e-3F, 1.520730123e-2F,
                         1.153502321e-1F, 5.048578879e-1F, 1.0F);
  const V y = clamp(D(), hn::Div(hn::Mul(p, inside), q), -1, 1);
  return hn::IfThenElse(hn::Ge(hn::Abs(x), splat(4)), hn::CopySign(splat(1), x), y);
}

// Squares and cubes, which is what layers ask for, are multiplied out.
HWY_INLINE V power(V x, V y) {
  const V square = hn::Mul(x, x);
  const auto is_square = hn::Eq(y, splat(2));
  const auto is_easy = hn::Or(is_square, hn::Eq(y, splat(3)));
  const V easy = hn::IfThenElse(is_square, square, hn::Mul(square, x));
  if (hn::AllTrue(D(), is_easy)) return easy;
  float bases[kLanes];
  float exponents[kLanes];
  hn::StoreU(x, D(), bases);
  hn::StoreU(y, D(), exponents);
  for (int lane = 0; lane < kLanes; ++lane) bases[lane] = std::pow(bases[lane], exponents[lane]);
  return hn::IfThenElse(is_easy, easy, hn::LoadU(D(), bases));
}

template <F kF>
HWY_INLINE V apply(V x) {
  const D d;
  const V zero = hn::Zero(d);
  const V one = splat(1);
  if constexpr (kF == F::kAbs) return hn::Abs(x);
  if constexpr (kF == F::kNeg) return hn::Neg(x);
  if constexpr (kF == F::kSign) {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySign(one, x), hn::Abs(x));
  }
  if constexpr (kF == F::kFloor) return hn::Floor(x);
  if constexpr (kF == F::kCeil) return hn::Ceil(x);
  if constexpr (kF == F::kRound) return hn::Round(x);
  if constexpr (kF == F::kSquare) return hn::Mul(x, x);
  if constexpr (kF == F::kSqrt) return hn::Sqrt(x);
  if constexpr (kF == F::kRsqrt) return hn::Div(one, hn::Sqrt(x));
  if constexpr (kF == F::kReciprocal) return hn::Div(one, x);
  if constexpr (kF == F::kExp) return exp(d, x);
  if constexpr (kF == F::kExpm1) {
    return hn::Mul(tanh(d, hn::Mul(x, splat(0.5F))), hn::Add(exp(d, x), one));
  }
  if constexpr (kF == F::kLog) return log(d, x);
  if constexpr (kF == F::kLog1p) return log1p(x);
  if constexpr (kF == F::kTanh) return tanh(d, x);
  if constexpr (kF == F::kSigmoid) return sigmoid(d, x);
  if constexpr (kF == F::kErf) return erf(x);
  if constexpr (kF == F::kErfc) return erfc(d, x);
  if constexpr (kF == F::kRelu) return relu(d, x);
  if constexpr (kF == F::kRelu6) return clamp(d, x, 0, 6);
  if constexpr (kF == F::kElu || kF == F::kSelu) {
    const V below = hn::Sub(exp_in_range(d, clamp(d, x, -80, 0)), one);
    if constexpr (kF == F::kElu) return hn::IfThenElse(hn::Lt(x, zero), below, x);
    return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(below, splat(kSeluScale * kSeluAlpha)),
                          hn::Mul(x, splat(kSeluScale)));
  }
  if constexpr (kF == F::kSoftplus) return hn::Add(relu(d, x), log1p(exp(d, hn::Neg(hn::Abs(x)))));
  if constexpr (kF == F::kSoftsign) return hn::Div(x, hn::Add(hn::Abs(x), one));
  return x;
}

template <F kF>
HWY_INLINE V apply(V x, V y) {
  const V zero = hn::Zero(D());
  if constexpr (kF == F::kAdd) return hn::Add(x, y);
  if constexpr (kF == F::kSub) return hn::Sub(x, y);
  if constexpr (kF == F::kMul) return hn::Mul(x, y);
  if constexpr (kF == F::kDiv) return hn::Div(x, y);
  if constexpr (kF == F::kDivNoNan) return hn::IfThenZeroElse(hn::Eq(y, zero), hn::Div(x, y));
  if constexpr (kF == F::kMulNoNan) return hn::IfThenZeroElse(hn::Eq(y, zero), hn::Mul(x, y));
  if constexpr (kF == F::kMaximum) return maximum(x, y);
  if constexpr (kF == F::kMinimum) return minimum(x, y);
  if constexpr (kF == F::kSquaredDifference) return apply<F::kSquare>(hn::Sub(x, y));
  if constexpr (kF == F::kPow) return power(x, y);
  if constexpr (kF == F::kLeakyRelu) return hn::IfThenElse(hn::Gt(x, zero), x, hn::Mul(x, y));
  if constexpr (kF == F::kEqual) return one_where(hn::Eq(x, y));
  if constexpr (kF == F::kNotEqual) return one_where(hn::Not(hn::Eq(x, y)));
  if constexpr (kF == F::kLess) return one_where(hn::Lt(x, y));
  if constexpr (kF == F::kLessEqual) return one_where(hn::Le(x, y));
  if constexpr (kF == F::kGreater) return one_where(hn::Gt(x, y));
  return one_where(hn::Ge(x, y));
}

template <F kF>
HWY_INLINE V apply(V x, V y, V z) {
  if constexpr (kF == F::kSelect) return hn::IfThenElse(hn::Eq(x, hn::Zero(D())), z, y);
  return maximum(minimum(x, z), y);
}

// Walks along a row. A repeated element is read from a vector's worth of copies, so that one loop
// serves every mix of dense and repeated operands.
class RowReader {
 public:
  HWY_INLINE RowReader(const Plane& plane, std::int64_t row, float* copies)
      : next_(static_cast<const float*>(plane.data) + row * plane.row_stride),
        step_(plane.column_stride * kLanes) {
    if (step_ == 0) {
      hn::Store(splat(*next_), D(), copies);
      next_ = copies;
    }
  }

  HWY_INLINE V whole() { return hn::LoadU(D(), std::exchange(next_, next_ + step_)); }
  HWY_INLINE V last(std::int64_t count) const { return load_first(D(), next_, count); }

 private:
  const float* next_;
  std::int64_t step_;
};

template <F kF, typename... Readers>
HWY_INLINE void map_row(float* out, std::int64_t columns, Readers... in) {
  std::int64_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    hn::StoreU(apply<kF>(in.whole()...), D(), out + column);
  }
  if (const std::int64_t rest = columns - column; kLanes > 1 && rest > 0) {
    store_first(apply<kF>(in.last(rest)...), D(), out + column, rest);
  }
}

template <F kF, int... kOperands>
void map(const Plane* operands, const Block& block) {
  // Local copies, as a vector store may alias anything.
  const Plane planes[] = {operands[kOperands]...};
  const auto [data, rows, columns] = block;
  HWY_ALIGN float copies[sizeof...(kOperands)][kLanes];
  if (columns == 0) return;
  for (std::int64_t row = 0; row < rows; ++row) {
    map_row<kF>(static_cast<float*>(data) + row * columns, columns,
                RowReader(planes[kOperands], row, copies[kOperands])...);
  }
}

template <F kF>
constexpr MapKernel kernel_of() {
  if constexpr (operand_count(kF) == 1) {
    return &map<kF, 0>;
  } else if constexpr (operand_count(kF) == 2) {
    return &map<kF, 0, 1>;
  } else {
    return &map<kF, 0, 1, 2>;
  }
}

template <int... kFunctions>
MapKernel look_up(F function, std::integer_sequence<int, kFunctions...> /*all*/) {
  static constexpr MapKernel kKernels[] = {kernel_of<static_cast<F>(kFunctions)>()...};
  return kKernels[static_cast<int>(function)];
}

}  // namespace

MapKernel find_float_kernel(F function) {
  return look_up(function, std::make_integer_sequence<int, static_cast<int>(F::kClip) + 1>());
}

}  // namespace fuseline::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fuseline::kernels {

HWY_EXPORT(find_float_kernel);

MapKernel float_kernel(FloatFunction function) {
  return HWY_DYNAMIC_DISPATCH(find_float_kernel)(function);
}

}  // namespace fuseline::kernels
#endif
