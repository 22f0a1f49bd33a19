#include <algorithm>

#include "core/visit.h"
#include "kernels/interactions.h"
#include "kernels/matmul.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/interactions/field_pairs.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// y[b, p] = dot(x[b, left[p]], x[b, right[p]]), for a float32 x of [batch, fields, width].
class PairwiseDots final : public Op {
 public:
  explicit PairwiseDots(AttrReader& attrs)
      : pairs_(FieldPairs::read(attrs)), last_field_(pairs_.last_field()) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    return {Type(DType::kFloat32, Dims{in[0].dim(0), pairs_.count()})};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.keep(In(0), 0, Out(), 0);
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    expect_rank(x, 3, "the fields");
    FL_CHECK(last_field_ < x.dim(1), "there is no field {} in shape {}", last_field_, x.shape());
    if (x.size() == 0) {
      call.output() = call.context().zeros(DType::kFloat32, {x.dim(0), pairs_.count()});
      return;
    }
    Tensor& y = call.allocate(0, DType::kFloat32, {x.dim(0), pairs_.count()});
    const double each = kernels::product_nanoseconds(x.dim(1), x.dim(2), x.dim(1));
    call.threads().parallel_for(x.dim(0), each, [&](std::int64_t begin, std::int64_t end) {
      fill_rows(call.context(), x, begin, end, y);
    });
  }

 private:
  void fill_rows(const Context& context, const Tensor& x, std::int64_t begin, std::int64_t end,
                 Tensor& y) const {
    const std::int64_t fields = last_field_ + 1;
    const std::int64_t width = x.dim(2);
    const std::int64_t stride = kernels::round_up(fields, kernels::kDotsAtOnce);
    Tensor scratch = context.allocate(DType::kFloat32, {stride, stride});
    float* const products = scratch.mutable_data<float>().data();
    Ints places(pairs_.count());
    std::ranges::transform(pairs_.left, pairs_.right, places.begin(), [&](auto i, auto j) {
      return std::max(i, j) * stride + std::min(i, j);
    });

    DeadlineChecker deadline(context);
    for (std::int64_t row = begin; row < end; ++row) {
      deadline.step(fields * fields * width);
      kernels::dot_with_each_other(
          kernels::MatrixView::row_major(&x.data<float>()[row * x.dim(1) * width], fields, width),
          {products, stride});
      std::ranges::transform(places, &y.mutable_data<float>()[row * pairs_.count()],
                             [&](std::int64_t place) { return products[place]; });
    }
  }

  FieldPairs pairs_;
  std::int64_t last_field_;
};

const OpFamily kPairwiseDotsFamily{
    "linear algebra",
    {define<PairwiseDots>("PairwiseDots"_op,
                          {.operands = {"x"}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
