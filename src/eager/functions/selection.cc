#include "eager/functions/selection.h"

#include <algorithm>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "eager/trace/tracing.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kGather("GatherV2"_op);
constinit const SharedOp kGatherNd("GatherNd"_op);
constinit const SharedOp kSelect("SelectV2"_op);
constinit const SharedOp kSlice("Slice"_op);
constinit const SharedOp kWhere("Where"_op);

Sizes joined(Sizes front, const Sizes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Tensor gather(const Tensor& params, const Value& indices, const Value& /*validate_indices*/,
              std::optional<std::int64_t> axis, std::int64_t batch_dims) {
  const Tensor at = int_scalar(axis.value_or(batch_dims));
  // Along the first axis, TensorFlow ignores `batch_dims`.
  if (batch_dims == 0 || axis == 0) return apply(kGather, params, to_indices(indices), at);
  return apply(instantiate("GatherV2"_op, {{"batch_dims", batch_dims}}), params,
               to_indices(indices), at);
}

// Joins the batch axes into one, and puts each index's batch number in front of it.
Tensor batch_gather_nd(const ops::OpInstance& op, const Tensor& params, const Tensor& indices,
                       int batch_dims) {
  if (batch_dims < 0 || batch_dims >= std::min(params.rank(), indices.rank()) ||
      !require_equal(dims_of(params, 0, batch_dims), dims_of(indices, 0, batch_dims),
                     "params and indices must share their batch dimensions")) {
    fail(ErrorCode::kBadValue, "params {} and indices {} do not share {} batch dimensions",
         params.shape(), indices.shape(), batch_dims);
  }
  const int last = indices.rank() - 1;
  const Size batches = product_of(dims_of(params, 0, batch_dims));
  const Size picks = product_of(dims_of(indices, batch_dims, last));
  const Tensor numbers = fuseline::range(0, batches.tensor(), 1, indices.dtype());
  const Tensor full =
      fuseline::concat({fuseline::broadcast_to(reshaped(numbers, {batches, 1, 1}),
                                               shape_tensor(Sizes{batches, picks, 1})),
                        reshaped(indices, {batches, picks, dim_of(indices, last)})},
                       2);
  const Sizes rows = joined({batches}, dims_of(params, batch_dims, params.rank()));
  const Tensor picked = apply(op, reshaped(params, rows), full);
  return reshaped(picked, joined(dims_of(indices, 0, last), dims_of(picked, 2, picked.rank())));
}

Tensor gather_nd(const Tensor& params, const Value& indices, int batch_dims,
                 const std::string& bad_indices_policy) {
  if (batch_dims == 0 && bad_indices_policy.empty()) {
    return apply(kGatherNd, params, to_indices(indices));
  }
  const ops::OpInstance op =
      instantiate("GatherNd"_op, {{"bad_indices_policy", bad_indices_policy}});
  if (batch_dims == 0) return apply(op, params, to_indices(indices));
  return batch_gather_nd(op, params, to_indices(indices), batch_dims);
}

Tensor boolean_mask(const Tensor& tensor, const Tensor& mask, std::optional<int> axis) {
  const int first = axis.value_or(0);
  if (mask.rank() == 0 || first < 0 || first > tensor.rank() - mask.rank() ||
      !require_equal(dims_of(tensor, first, first + mask.rank()), dims_of(mask),
                     "the mask must fit the tensor")) {
    fail(ErrorCode::kBadValue, "a mask of shape {} does not fit shape {} at axis {}", mask.shape(),
         tensor.shape(), first);
  }
  const auto with_mask_axes_joined = [&] {
    return reshaped(tensor, joined(joined(dims_of(tensor, 0, first), {element_count_of(mask)}),
                                   dims_of(tensor, first + mask.rank(), tensor.rank())));
  };
  return apply(kGather, mask.rank() == 1 ? tensor : with_mask_axes_joined(), true_positions(mask),
               int_scalar(first));
}

Tensor slice(const Tensor& input, const Value& begin, const Value& size) {
  const DType dtype = common_dtype({&begin, &size});
  return apply(kSlice, input, to_operand(begin, dtype), to_operand(size, dtype));
}

// The ops take matrices.
Tensor searchsorted(const Value& sorted_sequence, const Value& values, const std::string& side,
                    DType out_type) {
  if (side != "left" && side != "right") {
    fail(ErrorCode::kBadValue, "`side` must be 'left' or 'right', found '{}'", side);
  }
  const DType dtype = common_dtype({&sorted_sequence, &values});
  const Tensor sought = to_operand(values, dtype);
  const auto as_matrix = [](const Tensor& tensor) {
    if (tensor.rank() == 0) fail(ErrorCode::kBadValue, "expected a rank of at least 1");
    const int last = tensor.rank() - 1;
    return reshaped(tensor, {product_of(dims_of(tensor, 0, last)), dim_of(tensor, last)});
  };
  const ops::OpId op = side == "left" ? "LowerBound"_op : "UpperBound"_op;
  return reshaped(apply(instantiate(op, {{"out_type", out_type}}),
                        as_matrix(to_operand(sorted_sequence, dtype)), as_matrix(sought)),
                  dims_of(sought));
}

Tensor where(const Value& condition, const Value& x, const Value& y) {
  if (x.is_none() && y.is_none()) return apply(kWhere, to_tensor(condition));
  if (x.is_none() || y.is_none()) fail(ErrorCode::kBadValue, "give both `x` and `y`, or neither");
  const DType dtype = common_dtype({&x, &y});
  return apply(kSelect, to_operand(condition, DType::kBool), to_operand(x, dtype),
               to_operand(y, dtype));
}

}  // namespace

Tensor gather_rows(const Tensor& params, const Tensor& indices) {
  return apply(kGather, params, indices, int_scalar(0));
}

Tensor true_positions(const Tensor& mask) {
  const Tensor positions =
      apply(kWhere, mask.rank() == 1 ? mask : reshaped(mask, {element_count_of(mask)}));
  return reshaped(positions, {dim_of(positions, 0)});
}

}  // namespace eager

using eager::call;

Value gather(const Value& params, const Value& indices, const GatherOptions& options) {
  return call<"gather", "params indices validate_indices axis batch_dims name", eager::gather,
              eager::kPicksRows>(params, indices, Value(), options.axis, options.batch_dims,
                                 options.name);
}

Value gather_nd(const Value& params, const Value& indices, int batch_dims, std::string_view name) {
  return call<"gather_nd", "params indices batch_dims name bad_indices_policy", eager::gather_nd,
              eager::kPicksRows>(params, indices, batch_dims, name, std::string());
}

Value slice(const Value& input, const Value& begin, const Value& size, std::string_view name) {
  return call<"slice", "input_ begin size name", eager::slice>(input, begin, size, name);
}

Value searchsorted(const Value& sorted_sequence, const Value& values, std::string_view side,
                   DType out_type, std::string_view name) {
  return call<"searchsorted", "sorted_sequence values side out_type name", eager::searchsorted>(
      sorted_sequence, values, std::string(side), out_type, name);
}

Value boolean_mask(const Value& tensor, const Value& mask, int axis, std::string_view name) {
  return call<"boolean_mask", "tensor mask axis name", eager::boolean_mask>(tensor, mask, axis,
                                                                            name);
}

Value where(const Value& condition, const Value& x, const Value& y, std::string_view name) {
  return call<"where", "condition x y name", eager::where>(condition, x, y, name);
}

}  // namespace fuseline
