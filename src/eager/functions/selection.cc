#include "eager/functions/selection.h"

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kGather("GatherV2"_op);
constinit const SharedOp kGatherNd("GatherNd"_op);
constinit const SharedOp kSelect("SelectV2"_op);
constinit const SharedOp kWhere("Where"_op);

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
      params.shape().slice(0, batch_dims) != indices.shape().slice(0, batch_dims)) {
    fail(ErrorCode::kBadValue, "params {} and indices {} do not share {} batch dimensions",
         params.shape(), indices.shape(), batch_dims);
  }
  const std::int64_t batches = params.shape().element_count(0, batch_dims);
  const std::int64_t picks = indices.shape().element_count(batch_dims, indices.rank() - 1);
  Shape joined = params.shape().slice(batch_dims, params.rank());
  joined.insert(0, batches);
  const Tensor numbers = fuseline::range(0, batches, 1, indices.dtype());
  const Tensor full = fuseline::concat(
      {fuseline::broadcast_to(numbers.reshaped({batches, 1, 1}), Shape{batches, picks, 1}),
       indices.reshaped({batches, picks, indices.shape().back()})},
      2);
  const Tensor picked = apply(op, params.reshaped(joined), full);
  Shape shape = indices.shape().slice(0, indices.rank() - 1);
  shape.append(picked.shape().slice(2, picked.rank()));
  return picked.reshaped(shape);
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
      tensor.shape().slice(first, first + mask.rank()) != mask.shape()) {
    fail(ErrorCode::kBadValue, "a mask of shape {} does not fit shape {} at axis {}", mask.shape(),
         tensor.shape(), first);
  }
  Shape joined = tensor.shape().slice(0, first);
  joined.push_back(mask.size());
  joined.append(tensor.shape().slice(first + mask.rank(), tensor.rank()));
  return apply(kGather, tensor.reshaped(joined), true_positions(mask), int_scalar(first));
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
  const Tensor positions = apply(kWhere, mask.reshaped({mask.size()}));
  return positions.reshaped({positions.size()});
}

Tensor dense_subscript(const Tensor& tensor, std::span<const Subscript> key) {
  if (key.empty()) return tensor;
  FL_CHECK(key.size() <= kMostSubscripts, "at most {} subscripts are allowed, found {}",
           kMostSubscripts, key.size());
  ops::Ints begin(key.size());
  ops::Ints end(key.size());
  ops::Ints strides(key.size(), 1);
  std::int64_t open_begin = 0;
  std::int64_t open_end = 0;
  std::int64_t ellipsis = 0;
  std::int64_t new_axis = 0;
  std::int64_t shrink = 0;
  for (std::size_t i = 0; i < key.size(); ++i) {
    const std::int64_t bit = std::int64_t{1} << i;
    if (const auto* index = std::get_if<std::int64_t>(&key[i])) {
      begin[i] = *index;
      end[i] = *index + 1;
      shrink |= bit;
    } else if (const auto* slice = std::get_if<Slice>(&key[i])) {
      begin[i] = slice->start.value_or(0);
      end[i] = slice->stop.value_or(0);
      strides[i] = slice->step;
      if (!slice->start) open_begin |= bit;
      if (!slice->stop) open_end |= bit;
    } else {
      (std::holds_alternative<NewAxis>(key[i]) ? new_axis : ellipsis) |= bit;
    }
  }
  return apply(instantiate("StridedSlice"_op, {{"begin_mask", open_begin},
                                               {"end_mask", open_end},
                                               {"ellipsis_mask", ellipsis},
                                               {"new_axis_mask", new_axis},
                                               {"shrink_axis_mask", shrink}}),
               tensor, int_vector(begin), int_vector(end), int_vector(strides));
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

Value boolean_mask(const Value& tensor, const Value& mask, int axis, std::string_view name) {
  return call<"boolean_mask", "tensor mask axis name", eager::boolean_mask>(tensor, mask, axis,
                                                                            name);
}

Value where(const Value& condition, const Value& x, const Value& y, std::string_view name) {
  return call<"where", "condition x y name", eager::where>(condition, x, y, name);
}

}  // namespace fuseline
