#include <cmath>
#include <limits>

#include "core/tensor_values.h"
#include "ops/axis_map.h"
#include "ops/math/arithmetic.h"
#include "ops/math/axis_split.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

enum class Accumulation : std::uint8_t { kSum, kProduct, kLogSumExp };

double log_add_exp(double a, double b) {
  const double top = larger(a, b);
  return std::isinf(top) ? top : top + std::log1p(std::exp(-std::abs(a - b)));
}

class Cumulative final : public Op {
 public:
  Cumulative(AttrReader& attrs, Accumulation kind)
      : kind_(kind),
        exclusive_(attrs.get<bool>("exclusive", false)),
        reverse_(attrs.get<bool>("reverse", false)) {}

  Types infer(const OperandTypes& in) const override {
    working_dtype(in[0].dtype);
    Type out = in[0].layout();
    if (kind_ == Accumulation::kSum) {
      infer_reduction_facts(IntegerRule::kAdd, in[0].rearranged(std::nullopt), {}, out);
    }
    return {out};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_all_but(In(0), Out(), in[1].ints());
    map.use(1, AxisMap::Use::kAxes);
    map.allow_leading_axes();
  }

  void run(Call& call) const override {
    expect_rank(call[1], 0, "the axis");
    const Tensor x = cast(call.context(), call[0], working_dtype(call[0].dtype()));
    const AxisSplit split = AxisSplit::of(x.shape(), checked_axis(to_int(call[1]), x.rank()));
    Tensor out = call.context().allocate(x.dtype(), x.shape());
    visit(TypeList<float, double, std::int64_t>{}, x.dtype(), [&]<typename T>() {
      const std::span<const T> in = x.data<T>();
      T* to = out.mutable_data<T>().data();
      if (kind_ == Accumulation::kSum)
        return scan<T>(in, split, to, 0, [](T a, T b) { return a + b; });
      if (kind_ == Accumulation::kProduct)
        return scan<T>(in, split, to, 1, [](T a, T b) { return a * b; });
      if constexpr (std::is_floating_point_v<T>) {
        scan<T>(in, split, to, -std::numeric_limits<T>::infinity(), log_add_exp);
      }
    });
    call.output() = cast(call.context(), out, call[0].dtype());
  }

 private:
  DType working_dtype(DType dtype) const {
    if (kind_ == Accumulation::kLogSumExp ? !is_floating(dtype) : !is_numeric(dtype))
      refuse_unsupported(dtype);
    return is_integer(dtype) ? DType::kInt64 : widened(dtype);
  }

  template <typename T, typename Combine>
  void scan(std::span<const T> x, const AxisSplit& split, T* out, T identity,
            const Combine& combine) const {
    const std::int64_t each = split.length * split.inner;
    const std::int64_t step = reverse_ ? -split.inner : split.inner;
    const std::int64_t lag = exclusive_ ? step : 0;
    for (std::int64_t start = 0; start < static_cast<std::int64_t>(x.size()); start += each) {
      std::int64_t row = reverse_ ? start + each - split.inner : start;
      for (std::int64_t i = row; i < row + split.inner; ++i) out[i] = exclusive_ ? identity : x[i];
      for (std::int64_t k = 1; k < split.length; ++k) {
        row += step;
        for (std::int64_t i = row; i < row + split.inner; ++i) {
          out[i] = static_cast<T>(combine(out[i - step], x[i - lag]));
        }
      }
    }
  }

  Accumulation kind_;
  bool exclusive_;
  bool reverse_;
};

const OpFamily kCumulativeFamily{
    "math",
    {
        define<Cumulative, Accumulation::kProduct>("Cumprod"_op, {.operands = {"x", "axis"}}),
        define<Cumulative, Accumulation::kSum>("Cumsum"_op, {.operands = {"x", "axis"}}),
        define<Cumulative, Accumulation::kLogSumExp>("CumulativeLogsumexp"_op,
                                                     {.operands = {"x", "axis"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
