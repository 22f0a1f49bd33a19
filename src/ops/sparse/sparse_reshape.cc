#include "kernels/sparse_reshape.h"

#include "core/visit.h"
#include "ops/array/gather.h"
#include "ops/array/reshape.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// `sizes` with its -1 inferred, if it has one, so that it has as many elements as `shape`.
Shape resolve_new_shape(const Shape& shape, Shape sizes) {
  const std::int64_t count = shape.element_count();
  int open = -1;
  std::int64_t product = 1;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    FL_CHECK(sizes[axis] >= -1, "new_shape must not have sizes below -1, but is {}", sizes);
    FL_CHECK(sizes[axis] != -1 || open < 0, "at most one size in new_shape may be -1, but it is {}",
             sizes);
    if (sizes[axis] == -1) open = axis;
    if (sizes[axis] != -1) product = checked_product(product, sizes[axis]);
  }
  FL_CHECK(open < 0 || product > 0, "the -1 in new_shape {} cannot be inferred beside a size of 0",
           sizes);
  const std::int64_t missing = open < 0 ? 1 : count / product;
  FL_CHECK(product * missing == count,
           "the product of new_shape {} must equal the product of shape {}, which is {}", sizes,
           shape, count);
  if (open >= 0) sizes[open] = missing;
  return sizes;
}

// TensorFlow lets a coordinate outside the shape through. With `strict`, it is refused.
class SparseReshape : public Op {
 public:
  explicit SparseReshape(AttrReader& attrs) : is_strict_(attrs.get<bool>("strict", false)) {}

  Types infer(const OperandTypes& in) const override {
    const DType dtype = in[0].dtype;
    Type indices(dtype, Dims{in[0].dim(0), in[2].dim(0)});
    Type shape = non_negative(Type::vector(dtype, in[2].dim(0)));
    if (const std::optional<Dims> sizes = elements_or_unknown(in[2])) {
      shape = holding(shape, infer_reshape(in[1].spelled_shape(), *sizes));
    }
    return {indices, shape};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.sparse(list, In(0), std::nullopt, In(1));
    map.dense_shape(list, In(2));
    map.mix_all();
  }

  void run(Call& call) const override {
    const Tensor& indices = call[0];
    const DType dtype = indices.dtype();
    FL_CHECK((dtype == DType::kInt32 || dtype == DType::kInt64) && call[1].dtype() == dtype &&
                 call[2].dtype() == dtype,
             "indices, shape and new_shape must be all int32 or all int64, but are {}, {} and {}",
             dtype, call[1].dtype(), call[2].dtype());
    expect_rank(indices, 2, "indices");
    expect_rank(call[1], 1, "shape");
    expect_rank(call[2], 1, "new_shape");
    FL_CHECK(indices.dim(1) == call[1].size(),
             "indices must have one column for each of the {} sizes in shape, but have {}",
             call[1].size(), indices.dim(1));
    const Shape shape = spelled_shape(call[1], "shape");
    const Shape new_shape = resolve_new_shape(shape, per_axis_ints(call[2], "new_shape"));
    call.output(1) = index_vector(call.context(), dtype, new_shape.dims());

    const std::int64_t count = indices.dim(0);
    if (shape == new_shape) {
      if (is_strict_) check_coordinates(call, shape);
      call.output(0) = call.take(0);
      return;
    }
    Tensor& result = call.allocate(0, dtype, {count, new_shape.rank()});
    if (count == 0) return;
    FL_CHECK(shape.element_count() > 0, "shape {} is empty, but there are {} indices", shape,
             count);
    const bool all_inside = visit(IndexTypes{}, dtype, [&]<typename Index>() {
      return kernels::sparse_reshape(call.threads(), shape.dims(), new_shape.dims(), count,
                                     indices.data<Index>().data(),
                                     result.mutable_data<Index>().data());
    });
    if (is_strict_ && !all_inside) check_coordinates(call, shape);
  }

 private:
  static void check_coordinates(const Call& call, const Shape& shape) {
    try {
      flat_positions(call.context(), call[0], shape);
    } catch (const Error& error) {
      rethrow_at(error, "each coordinate must be at least 0 and less than the size of its axis");
    }
  }

  bool is_strict_;
};

const OpFamily kSparseReshapeFamily{
    "sparse",
    {define<SparseReshape>("SparseReshape"_op, {.operands = {"input_indices",
                                                             {"input_shape", Needs::kVector},
                                                             {"new_shape", Needs::kVector}}})}};

}  // namespace
}  // namespace fuseline::ops
