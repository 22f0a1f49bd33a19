// The ops behind tf.searchsorted.

#include <algorithm>

#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/math/ordered.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Where each value would go in the sorted row beside it: before its equals, or after them.
class SearchSorted final : public Op {
 public:
  SearchSorted(AttrReader& attrs, bool after)
      : after_(after), out_type_(index_dtype(attrs, "out_type")) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(OrderableTypes{}, in[0].dtype);
    Type out(out_type_, Dims{merge(in[1].dim(0), in[0].dim(0)), in[1].dim(1)});
    out.range.min = 0;
    if (in[0].dim(1).is_known()) out.range.max = in[0].dim(1).value();
    return {out};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep_leading(In(1), Out(), 2);
    map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    expect_rank(call[0], 2, "the sorted inputs");
    expect_rank(call[1], 2, "the values");
    expect_shape(call[1], {call[0].dim(0), call[1].dim(1)}, "the values");
    expect_dtype(call[1], call[0].dtype(), "the values");
    const Tensor sorted = as_ordered(call.context(), call[0]);
    const Tensor values = as_ordered(call.context(), call[1]);
    Tensor out = call.context().allocate(DType::kInt64, values.shape());
    const std::int64_t length = sorted.dim(1);
    visit(OrderedTypes{}, sorted.dtype(), [&]<typename T>() {
      for (std::int64_t i = 0; i < values.size(); ++i) {
        const T* row = sorted.data<T>().data() + i / values.dim(1) * length;
        const T value = values.data<T>()[i];
        const T* found = after_ ? std::upper_bound(row, row + length, value)
                                : std::lower_bound(row, row + length, value);
        out.mutable_data<std::int64_t>()[i] = found - row;
      }
    });
    call.output() = cast(call.context(), out, out_type_);
  }

 private:
  bool after_;
  DType out_type_;
};

const OpFamily kSearchSortedFamily{
    "math",
    {
        define<SearchSorted, false>("LowerBound"_op, {.operands = {"sorted_inputs", "values"}}),
        define<SearchSorted, true>("UpperBound"_op, {.operands = {"sorted_inputs", "values"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
