#include <cstring>

#include "ops/axis_map.h"
#include "ops/math/broadcast.h"
#include "ops/math/elementwise.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

template <typename T>
void select_loop(const kernels::Plane* operands, const kernels::Block& block) {
  const std::array in{operands[0], operands[1], operands[2]};
  const auto [data, rows, columns] = block;
  auto* out = static_cast<T*>(data);
  for (std::int64_t row = 0; row < rows; ++row, out += columns) {
    const bool* holds = static_cast<const bool*>(in[0].data) + row * in[0].row_stride;
    // Indexed by the condition, since a branch on it would be mispredicted.
    const std::array sources{static_cast<const T*>(in[2].data) + row * in[2].row_stride,
                             static_cast<const T*>(in[1].data) + row * in[1].row_stride};
    const std::array strides{in[2].column_stride, in[1].column_stride};
    if (in[0].column_stride == 0 && strides[*holds] == 1) {
      if (sources[*holds] != out) std::memcpy(out, sources[*holds], columns * sizeof(T));
      continue;
    }
    for (std::int64_t column = 0; column < columns; ++column) {
      const bool which = holds[column * in[0].column_stride];
      out[column] = sources[which][column * strides[which]];
    }
  }
}

void select(Call& call, const Tensor& condition) {
  expect_dtype(condition, DType::kBool, "the condition");
  const DType dtype = call[1].dtype();
  expect_dtype(call[2], dtype, "the second choice");
  if (condition.rank() == 0 && call[1].shape() == call[2].shape()) {
    call.output() = call.take(condition.item<bool>() ? 1 : 2);
    return;
  }
  const Broadcast walk(std::array{&condition, &call[1], &call[2]});
  const auto loop = visit_opaque(dtype, []<typename T>() { return &select_loop<T>; });
  walk.apply(loop, reuse_or_allocate(call, dtype, walk.shape()), call.threads(), 0.5);
}

// The condition is a scalar, has one element for each row, or has the shape of the choices.
class Select final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type out(in[1].dtype, in[1].shape ? in[1].shape : in[2].shape);
    for (int axis = 0; axis < out.rank(); ++axis) {
      Dim& size = (*out.shape)[axis];
      size = merge(merge(size, in[2].dim(axis)), in[0].dim(axis));
    }
    infer_select_facts(in[0], in[1], in[2], out);
    return {out};
  }

  // With an unknown rank, only the first axes are sure to line up.
  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int rank = in[0].shape ? map.type(Out()).rank() : -1;
    for (const int i : {0, 1, 2}) {
      const int own = i == 0 ? in[0].rank() : rank;
      map.keep_leading(In(i), Out(), own < 0 ? 1 : rank < 0 ? std::min(own, 1) : own);
      if (i > 0) map.copy(i);
    }
  }

  void run(Call& call) const override {
    const Tensor& condition = call[0];
    const Shape& shape = call[1].shape();
    expect_shape(call[2], shape, "the second choice");
    if (condition.rank() != 1 || shape.rank() < 2) {
      if (condition.rank() > 0) expect_shape(condition, shape, "the condition");
      return select(call, condition);
    }
    expect_shape(condition, {shape[0]}, "a condition for each row");
    Shape column = shape;
    for (int axis = 1; axis < shape.rank(); ++axis) column[axis] = 1;
    select(call, condition.reshaped(column));
  }
};

class SelectV2 final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type out(in[1].dtype, broadcast(broadcast(in[1].shape, in[2].shape), in[0].shape));
    infer_select_facts(in[0], in[1], in[2], out);
    return {out};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.elementwise();
    for (const int i : {1, 2}) map.copy(i);
  }

  void run(Call& call) const override { select(call, call[0]); }
};

const OpFamily kSelectFamily{
    "math",
    {
        define<Select>("Select"_op, {.operands = {"condition", "t", "e"}}),
        define<SelectV2>("SelectV2"_op, {.operands = {"condition", "t", "e"}, .elementwise = true}),
    }};

}  // namespace
}  // namespace fuseline::ops
