#include <algorithm>

#include "core/tensor_values.h"
#include "kernels/reduce.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/math/arithmetic.h"
#include "ops/math/axis_split.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

using kernels::Reducer;

// Keeps the arithmetic on windows far from overflow.
constexpr std::int64_t kLargestWindow = std::int64_t{1} << 31U;

// The windows along one axis.
struct Windows {
  std::int64_t size;
  std::int64_t stride;
  std::int64_t padding_before;
  std::int64_t count;  // Negative if the input is too short.
};

template <typename T>
void pool_window(Reducer reducer, const T* x, std::int64_t rows, std::int64_t inner, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    kernels::reduce_each_column(reducer, x, rows, inner, inner, out);
  } else {
    std::copy_n(x, inner, out);
    for (std::int64_t row = 1; row < rows; ++row) {
      for (std::int64_t i = 0; i < inner; ++i) {
        const T value = x[row * inner + i];
        out[i] = reducer == Reducer::kSum ? out[i] + value : larger(out[i], value);
      }
    }
  }
  for (std::int64_t i = 0; reducer == Reducer::kSum && i < inner; ++i)
    out[i] /= static_cast<T>(rows);
}

Tensor pool_axis(const Context& context, Reducer reducer, const Tensor& x, int axis,
                 const Windows& windows) {
  const AxisSplit split = AxisSplit::of(x.shape(), axis);
  Shape shape = x.shape();
  shape[axis] = windows.count;
  if (x.size() == 0 || windows.count == 0) return context.zeros(x.dtype(), shape);
  Tensor out = context.allocate(x.dtype(), shape);
  const auto pool = [&](std::int64_t begin, std::int64_t end) {
    DeadlineChecker deadline(context);
    visit(TypeList<float, double, std::int64_t>{}, x.dtype(), [&]<typename T>() {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t start = i % windows.count * windows.stride - windows.padding_before;
        const std::int64_t first = std::max<std::int64_t>(start, 0);
        const std::int64_t rows = std::min(start + windows.size, split.length) - first;
        deadline.step(rows * split.inner);
        pool_window(reducer, &x.data<T>()[(i / windows.count * split.length + first) * split.inner],
                    rows, split.inner, &out.mutable_data<T>()[i * split.inner]);
      }
    });
  };
  const auto terms = static_cast<double>(std::min(windows.size, split.length) * split.inner);
  context.threads().parallel_for(split.outer * windows.count, 10 + 0.2 * terms, pool);
  return out;
}

// A maximum over a box, or a mean that leaves padding out, can be taken one axis at a time. Sizes
// and strides are given for every axis, so the data format makes no difference.
class Pool final : public Op {
 public:
  Pool(AttrReader& attrs, Reducer reducer, int rank, bool has_window_operands)
      : reducer_(reducer), rank_(rank), padding_(attrs.get<std::string>("padding")) {
    FL_CHECK(padding_ == "SAME" || padding_ == "VALID" || padding_ == "EXPLICIT",
             "expected a padding of SAME, VALID or EXPLICIT, found {}", padding_);
    pads_ = padding_ == "EXPLICIT" ? attrs.get<Ints>("explicit_paddings") : Ints(2 * rank);
    FL_CHECK(pads_.size() == 2 * rank, "expected {} paddings, found {}", 2 * rank, pads_.size());
    if (has_window_operands) return;
    sizes_ = attrs.get<Ints>("ksize");
    strides_ = attrs.get<Ints>("strides");
    check_windows(sizes_, strides_);
  }

  Types infer(const OperandTypes& in) const override {
    Type out = Type::of_rank(in[0].dtype, rank_);
    const std::optional<Ints> sizes = in.size() == 1 ? sizes_ : in[1].ints();
    const std::optional<Ints> strides = in.size() == 1 ? strides_ : in[2].ints();
    if (!sizes || !strides || in[0].rank() != rank_) return {out};
    check_windows(*sizes, *strides);
    for (int axis = 0; axis < rank_; ++axis) {
      const Dim length = in[0].dim(axis);
      if ((*strides)[axis] == 1 && ((*sizes)[axis] == 1 || padding_ == "SAME")) {
        (*out.shape)[axis] = length;
      } else if (length.is_known()) {
        const std::int64_t count = windows_on(axis, length.value(), *sizes, *strides).count;
        if (count >= 0) (*out.shape)[axis] = count;
      }
    }
    return {out};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const std::optional<Ints> sizes = in.size() == 1 ? sizes_ : in[1].ints();
    const std::optional<Ints> strides = in.size() == 1 ? strides_ : in[2].ints();
    if (!sizes || !strides) return;
    check_windows(*sizes, *strides);
    for (int axis = 0; axis < rank_; ++axis) {
      if ((*sizes)[axis] == 1 && (*strides)[axis] == 1) map.keep(In(0), axis, Out(), axis);
    }
  }

  void run(Call& call) const override {
    const DType dtype = call[0].dtype();
    expect_rank(call[0], rank_, "the input");
    const Ints sizes = call.size() == 1 ? sizes_ : to_ints(call[1]);
    const Ints strides = call.size() == 1 ? strides_ : to_ints(call[2]);
    check_windows(sizes, strides);
    Tensor x = cast(call.context(), call[0], is_integer(dtype) ? DType::kInt64 : widened(dtype));
    for (int axis = 0; axis < rank_; ++axis) {
      if (sizes[axis] == 1 && strides[axis] == 1) continue;
      const Windows windows = windows_on(axis, x.dim(axis), sizes, strides);
      FL_CHECK(windows.count >= 0, "a window of {} does not fit axis {} of shape {}", sizes[axis],
               axis, call[0].shape());
      x = pool_axis(call.context(), reducer_, x, axis, windows);
    }
    call.output() = cast(call.context(), x, dtype);
  }

 private:
  void check_windows(const Ints& sizes, const Ints& strides) const {
    FL_CHECK(sizes.size() == rank_ && strides.size() == rank_,
             "expected {} window sizes and strides, found {} and {}", rank_, sizes.size(),
             strides.size());
    for (int axis = 0; axis < rank_; ++axis) {
      const auto [least, most] = std::minmax(sizes[axis], strides[axis]);
      FL_CHECK(least > 0 && most < kLargestWindow,
               "expected a positive int32 window size and stride, found {} and {}", sizes[axis],
               strides[axis]);
      for (const std::int64_t pad : {pads_[2 * axis], pads_[2 * axis + 1]}) {
        FL_CHECK(pad >= 0 && pad < sizes[axis], "expected a padding in [0, {}), found {}",
                 sizes[axis], pad);
      }
    }
  }

  Windows windows_on(int axis, std::int64_t length, const Ints& sizes, const Ints& strides) const {
    const std::int64_t size = sizes[axis];
    const std::int64_t stride = strides[axis];
    if (padding_ == "SAME") {
      const std::int64_t count = (length + stride - 1) / stride;
      return {size, stride, std::max<std::int64_t>((count - 1) * stride + size - length, 0) / 2,
              count};
    }
    const std::int64_t padded = length + pads_[2 * axis] + pads_[2 * axis + 1];
    return {size, stride, pads_[2 * axis], (padded - size + stride) / stride};
  }

  Reducer reducer_;
  int rank_;
  std::string padding_;
  Ints pads_;
  Ints sizes_;
  Ints strides_;
};

const OpFamily kPoolingFamily{
    "neural networks",
    {
        define<Pool, Reducer::kSum, 4, false>("AvgPool"_op, {.operands = {"value"}}),
        define<Pool, Reducer::kSum, 5, false>("AvgPool3D"_op, {.operands = {"input"}}),
        define<Pool, Reducer::kMaximum, 4, false>("MaxPool"_op, {.operands = {"input"}}),
        define<Pool, Reducer::kMaximum, 5, false>("MaxPool3D"_op, {.operands = {"input"}}),
        define<Pool, Reducer::kMaximum, 4, true>("MaxPoolV2"_op,
                                                 {.operands = {"input", "ksize", "strides"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
