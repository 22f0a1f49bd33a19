#include "core/visit.h"
#include "kernels/interactions.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/math/axis_split.h"
#include "ops/math/broadcast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Sum(a * b) over one axis, for float32 operands of one rank. They broadcast, but it takes a copy
// unless b alone does so, on all the axes after that one.
class SumOfProducts final : public Op {
 public:
  explicit SumOfProducts(AttrReader& attrs)
      : axis_(attrs.get<std::int64_t>("axis")), keep_dims_(attrs.get<bool>("keep_dims", false)) {}

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    const std::optional<int> axis = known_axis(axis_, in[0].rank());
    std::optional<Dims> shape = broadcast(in[0].shape, in[1].shape);
    if (!axis || !shape || in[0].rank() != in[1].rank()) return {Type(DType::kFloat32)};
    (*shape)[*axis] = 1;
    if (!keep_dims_) shape->erase(shape->begin() + *axis);
    return {Type(DType::kFloat32, shape)};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const std::optional<int> summed = known_axis(axis_, in[0].rank());
    if (!summed || !map.type(Out()).shape) return;
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      if (axis == *summed) continue;
      const AxisMap::Label label = map.label(Out(), keep_dims_ || axis < *summed ? axis : axis - 1);
      for (const int i : {0, 1})
        map.mark(In(i), {.label = label, .axis = axis, .broadcasts = true});
    }
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    expect_rank(call[1], call[0].rank(), "the second factor");
    const int axis = checked_axis(axis_, call[0].rank());
    const std::optional<Shape> whole = broadcast_shape(call[0].shape(), call[1].shape());
    FL_CHECK(whole.has_value(), "the shapes {} and {} do not broadcast", call[0].shape(),
             call[1].shape());
    const bool has_row_weights = call[1].shape().element_count(axis + 1, whole->rank()) == 1;
    Shape of_b = *whole;
    for (int i = axis + 1; has_row_weights && i < of_b.rank(); ++i) of_b[i] = 1;
    const auto spread = [&](const Tensor& factor, const Shape& shape) {
      return factor.shape() == shape ? factor : broadcast_to(context, factor, shape);
    };
    const Tensor a = spread(call[0], *whole);
    const Tensor b = spread(call[1], of_b);

    Shape shape = *whole;
    shape[axis] = 1;
    if (!keep_dims_) shape.erase(axis);
    if (a.size() == 0) {
      call.output() = context.zeros(DType::kFloat32, shape);
      return;
    }
    Tensor& y = call.allocate(0, DType::kFloat32, shape);
    const AxisSplit split = AxisSplit::of(*whole, axis);
    const std::int64_t each = split.length * split.inner;
    const auto sum = [&](std::int64_t begin, std::int64_t end) {
      kernels::sum_products({.a = &a.data<float>()[begin * each],
                             .b = &b.data<float>()[begin * (has_row_weights ? split.length : each)],
                             .matrices = end - begin,
                             .rows = split.length,
                             .columns = split.inner,
                             .has_row_weights = has_row_weights,
                             .out = &y.mutable_data<float>()[begin * split.inner]});
    };
    call.threads().parallel_for(split.outer, 0.1 * static_cast<double>(each), sum);
  }

 private:
  std::int64_t axis_;
  bool keep_dims_;
};

const OpFamily kSumOfProductsFamily{
    "linear algebra",
    {define<SumOfProducts>("SumOfProducts"_op,
                           {.operands = {"a", "b"}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
