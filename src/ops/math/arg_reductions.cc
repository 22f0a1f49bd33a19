// ArgMax and ArgMin.

#include <limits>

#include "core/tensor_values.h"
#include "kernels/ranking.h"
#include "kernels/shortlist.h"
#include "ops/axis_map.h"
#include "ops/math/axis_split.h"
#include "ops/math/ordered.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// The first position of the largest or smallest element. NaN is passed over.
class ArgReduction final : public Op {
 public:
  ArgReduction(AttrReader& attrs, bool largest)
      : largest_(largest), output_type_(attrs.get<DType>("output_type", DType::kInt64)) {
    FL_CHECK(is_integer(output_type_), "expected an integer output_type, found {}", output_type_);
  }

  Types infer(const OperandTypes& in) const override {
    expect_supported(OrderableTypes{}, in[0].dtype);
    Type out(output_type_);
    if (in[0].rank() > 0) out.shape = Dims(in[0].rank() - 1);
    if (size_of(output_type_) >= 4) out.range.min = 0;
    if (const std::optional<int> axis = known_axis(in[1].single_int(), in[0].rank())) {
      out.shape = in[0].shape;
      out.shape->erase(out.shape->begin() + *axis);
      const Dim length = in[0].dim(*axis);
      if (length.is_known() && length.value() > 0) out.range.max = length.value() - 1;
    }
    return {out};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.drop(In(0), Out(), in[1].ints());
    map.use(1, AxisMap::Use::kAxes);
  }

  void run(Call& call) const override {
    expect_rank(call[1], 0, "the axis");
    const Tensor x = as_ordered(call.context(), call[0]);
    const int axis = checked_axis(to_int(call[1]), x.rank());
    FL_CHECK(x.dim(axis) > 0, "reduction axis {} is empty in shape {}", axis, x.shape());
    Shape shape = x.shape();
    shape.erase(axis);
    Tensor out = call.context().allocate(DType::kInt64, shape);
    const AxisSplit split = AxisSplit::of(x.shape(), axis);
    if (out.size() > 0) {
      call.threads().parallel_for(
          split.outer, 0.5 * static_cast<double>(split.length * split.inner),
          [&](std::int64_t begin, std::int64_t end) { locate(x, split, begin, end, out); });
    }
    call.output() = cast(call.context(), out, output_type_);
  }

 private:
  // For [begin, end) of the outer axis.
  void locate(const Tensor& x, const AxisSplit& split, std::int64_t begin, std::int64_t end,
              Tensor& out) const {
    const std::span<std::int64_t> positions = out.mutable_data<std::int64_t>();
    const std::int64_t each = split.length * split.inner;
    if (x.dtype() == DType::kFloat32 && split.length <= kernels::kMostRanked) {
      return kernels::locate_extremes(
          largest_ ? kernels::Extreme::kLargest : kernels::Extreme::kSmallest,
          &x.data<float>()[begin * each], end - begin, split.length, split.inner,
          &positions[begin * split.inner]);
    }
    visit(OrderedTypes{}, x.dtype(), [&]<typename T>() {
      for (std::int64_t i = begin * split.inner; i < end * split.inner; ++i) {
        positions[i] = position(&x.data<T>()[i / split.inner * each + i % split.inner], split);
      }
    });
  }

  template <typename T>
  std::int64_t position(const T* x, const AxisSplit& split) const {
    T best = largest_ ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
    std::int64_t found = 0;
    for (std::int64_t k = 0; k < split.length; ++k) {
      const T value = x[k * split.inner];
      if (largest_ ? value > best : value < best) {
        best = value;
        found = k;
      }
    }
    return found;
  }

  bool largest_;
  DType output_type_;
};

const OpFamily kArgReductionsFamily{
    "math",
    {
        define<ArgReduction, true>("ArgMax"_op, {.operands = {"input", "dimension"}}),
        define<ArgReduction, false>("ArgMin"_op, {.operands = {"input", "dimension"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
