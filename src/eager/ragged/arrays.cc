// Joining, gathering and measuring ragged tensors.

#include <algorithm>

#include "eager/convert.h"
#include "eager/functions/selection.h"
#include "eager/ragged/parts.h"
#include "eager/registry.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/operators.h"
#include "fuseline/ragged.h"

namespace fuseline::eager {
namespace {

Tensor concat_flat(const std::vector<RaggedParts>& inputs, int axis) {
  Value::List flats;
  flats.reserve(inputs.size());
  for (const RaggedParts& input : inputs) flats.emplace_back(input.flat);
  return concat(flats, axis);
}

Value::List lengths_at(const std::vector<RaggedParts>& inputs, int level) {
  Value::List lengths;
  lengths.reserve(inputs.size());
  for (const RaggedParts& input : inputs) lengths.emplace_back(input.partitions[level].lengths());
  return lengths;
}

// The rows of each input in turn. All have the same number of partitions.
RaggedParts join_rows(const std::vector<RaggedParts>& inputs) {
  RaggedParts joined{.flat = concat_flat(inputs, 0), .splits_dtype = inputs[0].splits_dtype};
  for (int level = 0; level < inputs[0].ragged_rank(); ++level) {
    joined.partitions.push_back(RowPartition::from_lengths(concat(lengths_at(inputs, level), 0)));
  }
  return joined;
}

// Row i of the result is row i of each input in turn.
RaggedParts join_within_rows(const std::vector<RaggedParts>& inputs) {
  const Size rows = inputs[0].rows();
  const Size count = std::ssize(inputs);
  const Tensor order = transpose(reshaped(positions(count * rows), {count, rows}));
  return group(RowPartition::from_lengths(add_n(lengths_at(inputs, 0))),
               join_rows(inputs).take_rows(reshaped(order, {count * rows})).inner(1));
}

// They have the same rows, and the same items in their first `levels` partitions.
void require_same_outer(const RaggedParts& a, const RaggedParts& b, int levels,
                        std::string_view message) {
  FL_CHECK(require_equal({{a.rows()}}, {{b.rows()}}, message) &&
               require_same_rows(std::span(a.partitions).first(levels),
                                 std::span(b.partitions).first(levels), message),
           "{}", message);
}

Value concat_parts(std::vector<RaggedParts> inputs, int axis) {
  int levels = 0;
  for (const RaggedParts& input : inputs) levels = std::max(levels, input.ragged_rank());
  for (RaggedParts& input : inputs) input = input.deepened(levels);
  if (axis == 0) return join_rows(inputs).to_value();

  const int outer = std::min(axis - 1, levels);
  const RaggedParts first = inputs[0];
  for (RaggedParts& input : inputs) {
    require_same_outer(input, first, outer, "the inputs must have the same shape before `axis`");
    input = input.inner(outer);
  }
  if (axis > levels)
    return first.around(levels, {.flat = concat_flat(inputs, axis - levels)}).to_value();
  return first.around(outer, join_within_rows(inputs)).to_value();
}

std::vector<RaggedParts> of_one_rank(const Value::List& values) {
  std::vector<const Value*> pointers;
  pointers.reserve(values.size());
  for (const Value& value : values) pointers.push_back(&value);
  std::vector<RaggedParts> inputs = RaggedParts::of_each(pointers);
  for (const RaggedParts& input : inputs) {
    if (input.rank() != inputs[0].rank()) {
      fail(ErrorCode::kBadValue, "the inputs have ranks {} and {}", inputs[0].rank(), input.rank());
    }
  }
  return inputs;
}

Value ragged_concat(const Value::List& values, std::int64_t axis) {
  std::vector<RaggedParts> inputs = of_one_rank(values);
  const int along = to_axis(axis, inputs[0].rank());
  return concat_parts(std::move(inputs), along);
}

Value ragged_stack(const Value::List& values, std::int64_t axis) {
  std::vector<RaggedParts> inputs = of_one_rank(values);
  const int along = to_axis(axis, inputs[0].rank() + 1);
  for (RaggedParts& input : inputs) input = input.expanded(along);
  return concat_parts(std::move(inputs), along);
}

void expect_same_batch(const RaggedParts& params, const RaggedParts& indices, int batch_dims) {
  require_same_outer(params, indices, batch_dims - 1,
                     "`params` and `indices` differ in their batch dimensions");
}

// The indices once for each slice of `params` before `axis`, so that all those axes are batch axes.
RaggedParts repeated_along(const RaggedParts& params, RaggedParts indices, int batch_dims,
                           int axis) {
  if (batch_dims == 0) {
    const Tensor first = zeros(shape_tensor({{params.partitions[axis - 1].rows}}), DType::kInt64);
    return params.around(axis - 1, indices.expanded(0).take_rows(first));
  }
  indices = indices.deepened(batch_dims - 1);
  expect_same_batch(params, indices, batch_dims);
  const Tensor sources = params.owners(batch_dims - 1, axis - 1);
  return params.around(axis - 1, indices.inner(batch_dims - 1).take_rows(sources));
}

// Each index counts within its own batch row. Returns them as positions among all items.
Tensor batch_positions(const RaggedParts& params, const RaggedParts& indices, int batch_dims) {
  expect_same_batch(params, indices, batch_dims);
  const RowPartition& rows = params.partitions[batch_dims - 1];
  const Tensor owners = indices.owners(batch_dims - 1, indices.ragged_rank());
  const Tensor picked = cast_tensor(indices.flat, DType::kInt64);
  require_each(picked, greater_equal(picked, 0) & less(picked, gather_rows(rows.lengths(), owners)),
               "an index must lie within its row");
  return picked + gather_rows(rows.splits, owners);
}

// Dense indices along the only ragged axis leave none.
Value dense_if_uniform(RaggedParts result) {
  const auto is_ragged = [](const RowPartition& each) { return !each.uniform_length; };
  if (result.partitions.empty() || std::ranges::any_of(result.partitions, is_ragged)) {
    return std::move(result).to_value();
  }
  return reshaped(result.flat, result.bounding_sizes());
}

Value ragged_gather(const Value& params_value, const Value& indices_value,
                    const Value& /*validate_indices*/, std::optional<std::int64_t> axis,
                    int batch_dims) {
  RaggedParts params = RaggedParts::of(params_value);
  RaggedParts indices = RaggedParts::of(indices_value, DType::kInt64);
  FL_CHECK(is_integer(indices.flat.dtype()), "`indices` must be integers, found {}",
           indices.flat.dtype());
  if (indices.ragged_rank() == 0) indices.splits_dtype = params.splits_dtype;
  if (batch_dims < 0) batch_dims += indices.rank();
  if (batch_dims < 0 || batch_dims > indices.rank() || batch_dims >= params.rank()) {
    fail(ErrorCode::kBadValue, "`batch_dims` does not fit ranks {} and {}", params.rank(),
         indices.rank());
  }
  const int along = to_axis(axis.value_or(batch_dims), params.rank());
  if (batch_dims == 0 && along > params.ragged_rank() && indices.ragged_rank() == 0) {
    params.flat = gather(params.flat, indices.flat, {.axis = along - params.ragged_rank()});
    return std::move(params).to_value();
  }
  if (along < batch_dims) fail(ErrorCode::kBadValue, "`axis` must not be less than `batch_dims`");
  params = params.deepened(along);
  if (along > batch_dims) {
    indices = repeated_along(params, indices, batch_dims, along);
    batch_dims = along;
  }
  if (indices.rank() == 0) {
    return params.take_rows(cast_tensor(reshaped(indices.flat, {1}), DType::kInt64))
        .inner(1)
        .to_value();
  }
  indices = indices.deepened(indices.rank() - 1);
  const Tensor picked = batch_dims == 0 ? cast_tensor(indices.flat, DType::kInt64)
                                        : batch_positions(params, indices, batch_dims);
  RaggedParts result =
      indices.around(indices.ragged_rank(), params.inner(batch_dims).take_rows(picked));
  return indices_value.is<RaggedTensor>() ? std::move(result).to_value()
                                          : dense_if_uniform(std::move(result));
}

Value ragged_reshape(const RaggedTensor& tensor, const Value& shape) {
  return reshape(tensor.flat_values(), shape);
}

Value ragged_one_hot(const RaggedTensor& indices, const Value& depth, const Value& on_value,
                     const Value& off_value, std::optional<int> axis, std::optional<DType> dtype) {
  const int along = to_axis(axis.value_or(-1), indices.rank() + 1);
  if (along <= indices.ragged_rank()) {
    fail(ErrorCode::kBadValue, "`axis` must come after the ragged dimensions, found {}", along);
  }
  return indices.with_flat_values(one_hot(indices.flat_values(), depth,
                                          {.on_value = on_value,
                                           .off_value = off_value,
                                           .axis = along - indices.ragged_rank(),
                                           .dtype = dtype}));
}

Value ragged_add_n(const Value::List& inputs) {
  return ragged::map_flat_values([](const Value::List& flat) { return add_n(flat); }, inputs);
}

Value ragged_expand_dims(const RaggedTensor& input, std::int64_t axis) {
  return RaggedParts::of(input).expanded(to_axis(axis, input.rank() + 1)).to_value();
}

Value ragged_size(const RaggedTensor& input, std::optional<DType> out_type) {
  return size(input.flat_values(), out_type.value_or(DType::kInt32));
}

Tensor ragged_rank(const RaggedTensor& input) { return Tensor::scalar<std::int32_t>(input.rank()); }

}  // namespace

void support_ragged_arrays(Registry& registry) {
  const TypePattern ragged = type_of<RaggedTensor>();
  const TypePattern some_ragged =
      list_of({.kind = TypePattern::Kind::kUnion, .parts = {ragged, any_dense()}});
  registry.support("concat", {{{"values", some_ragged}}}, ragged_concat);
  registry.support("stack", {{{"values", some_ragged}}}, ragged_stack);
  registry.support("gather", {{{"params", ragged}}, {{"indices", ragged}}}, ragged_gather);
  registry.support("math.add_n", {{{"inputs", list_of(ragged)}}}, ragged_add_n);
  registry.support("one_hot", {{{"indices", ragged}}}, ragged_one_hot);
  registry.support("reshape", {{{"tensor", ragged}}}, ragged_reshape);
  registry.support("expand_dims", {{{"input", ragged}}}, ragged_expand_dims);
  registry.support("size", {{{"input", ragged}}}, ragged_size);
  registry.support("rank", {{{"input", ragged}}}, ragged_rank);
}

}  // namespace fuseline::eager
