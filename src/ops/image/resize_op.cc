#include "ops/image/resize_op.h"

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {

DType ResizeOp::result_dtype(DType /*images*/) const { return DType::kFloat32; }

Types ResizeOp::infer(const OperandTypes& in) const {
  if (!is_numeric(in[0].dtype)) refuse_unsupported(in[0].dtype);
  const std::optional<Dims> spelled = in[1].spelled_shape();
  const Dims size = spelled && spelled->size() == 2 ? *spelled : Dims(2);
  return only(Type(result_dtype(in[0].dtype), Dims{in[0].dim(0), size[0], size[1], in[0].dim(3)}));
}

void ResizeOp::map_axes(const OperandTypes& /*in*/, AxisMap& map) const {
  map.keep(In(0), 0, Out(), 0);
}

void ResizeOp::run(Call& call) const {
  const Tensor& images = call[0];
  if (!is_numeric(images.dtype())) refuse_unsupported(images.dtype());
  expect_rank(images, 4, "images");
  expect_shape(call[1], {2}, "size");
  const Shape size = per_axis_ints(call[1], "size");
  FL_CHECK(size[0] > 0 && size[1] > 0, "expected a positive height and width, found {}", size);
  FL_CHECK(images.dim(1) > 0 && images.dim(2) > 0 && images.dim(3) > 0,
           "expected images with a height, a width and channels, found shape {}", images.shape());
  const DType dtype = result_dtype(images.dtype());
  const Shape shape{images.dim(0), size[0], size[1], images.dim(3)};
  call.context().expect_room(shape.element_count(), size_of(dtype));
  call.output() = images.size() == 0 ? call.context().allocate(dtype, shape)
                                     : resize(call, cast(call.context(), images, dtype), shape);
}

}  // namespace fuseline::ops
