#include <numeric>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/functions/selection.h"
#include "eager/index_vectors.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/raw_ops.h"
#include "fuseline/sparse.h"
#include "ops/operand_checks.h"

namespace fuseline {
namespace eager {
namespace {

constinit const SharedOp kFillEmptyRows("SparseFillEmptyRows"_op);
constinit const SharedOp kReorder("SparseReorder"_op);
constinit const SharedOp kStrictReshape("SparseReshape"_op,
                                        [] { return ops::Attrs{{"strict", true}}; });

// Plain lists are int64, as in TensorFlow, unless an int32 tensor or array stands beside them.
DType index_dtype(std::initializer_list<const Value*> inputs) {
  bool has_array = false;
  bool arrays_are_int32 = true;
  for (const Value* input : inputs) {
    if (const auto* tensor = input->get_if<Tensor>()) return tensor->dtype();
    const auto* literal = input->get_if<detail::Literal>();
    if (literal == nullptr || !literal->is_array) continue;
    has_array = true;
    arrays_are_int32 &= literal->natural == DType::kInt32;
  }
  return has_array && arrays_are_int32 ? DType::kInt32 : DType::kInt64;
}

Value raw_reshape(const Value& indices, const Value& shape, const Value& new_shape) {
  const DType dtype = index_dtype({&indices, &shape, &new_shape});
  const auto [new_indices, sizes] = run_op<2>(
      kStrictReshape,
      {{to_operand(indices, dtype), to_operand(shape, dtype), to_operand(new_shape, dtype)}});
  return {new_indices, sizes};
}

SparseTensor reshape(const SparseTensor& input, const Value& shape) {
  const Tensor given = to_indices(shape);
  FL_CHECK(is_integer(given.dtype()), "`shape` must be integers, found {}", given.dtype());
  const auto [indices, sizes] = run_op<2>(
      kStrictReshape, {{input.indices(), input.dense_shape(), cast_tensor(given, DType::kInt64)}});
  return {indices, input.values(), sizes};
}

SparseTensor reorder(const SparseTensor& input) {
  const auto [indices, values] =
      run_op<2>(kReorder, {{input.indices(), input.values(), input.dense_shape()}});
  return {indices, values, input.dense_shape(), input.known_shape()};
}

SparseTensor transpose(const SparseTensor& input, const Value& perm) {
  ops::Ints all(input.rank());
  std::iota(all.rbegin(), all.rend(), 0);
  const ops::Ints axes = perm.is_none() ? all : to_int_list(perm);
  FL_CHECK(std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end()),
           "`perm` must hold each of {} axes once, found {}", input.rank(), Shape(axes));
  const Tensor order = int_vector(axes);
  const Shape shape = input.shape();
  ops::Ints known;
  for (const std::int64_t axis : axes) known.push_back(shape[static_cast<int>(axis)]);
  return reorder({gather(input.indices(), order, {.axis = 1}), input.values(),
                  gather_rows(input.dense_shape(), order), known});
}

Tensor to_dense(const SparseTensor& input, const Value& default_value, bool validate_indices) {
  Tensor dense = apply(instantiate("SparseToDense"_op, {{"validate_indices", validate_indices}}),
                       input.indices(), input.dense_shape(), input.values(),
                       default_value.is_none() ? Tensor::zeros(input.dtype(), {})
                                               : to_operand(default_value, input.dtype()));
  // Only a spec may know a size that inference does not.
  if (!dense.is_traced() || dense.shape() == input.shape()) return dense;
  return apply(instantiate("EnsureShape"_op, {{"shape", input.known_shape()}}), dense);
}

SparseTensor from_dense(const Tensor& tensor) {
  const Value indices = where(not_equal(tensor, Tensor::zeros(tensor.dtype(), {})));
  return {indices, gather_nd(tensor, indices), shape(tensor, DType::kInt64)};
}

Value fill_empty_rows(const SparseTensor& input, const Value& default_value) {
  const auto outputs =
      run_op<4>(kFillEmptyRows, {{input.indices(), input.values(), input.dense_shape(),
                                  to_tensor(default_value, input.dtype())}});
  return {SparseTensor(outputs[0], outputs[1], input.dense_shape(), input.known_shape()),
          outputs[2]};
}

SparseTensor retain(const SparseTensor& input, const Tensor& to_retain) {
  if (to_retain.rank() != 1 || !require_equal(dims_of(to_retain), dims_of(input.values()),
                                              "`to_retain` must have a flag for each entry")) {
    fail(ErrorCode::kBadValue, "`to_retain` must have shape {}, found {}", input.values().shape(),
         to_retain.shape());
  }
  const Tensor kept = true_positions(to_retain);
  return {gather_rows(input.indices(), kept), gather_rows(input.values(), kept),
          input.dense_shape(), input.known_shape()};
}

// Grows every axis but `axis` to its largest size among the inputs.
std::vector<Tensor> expanded_shapes(const std::vector<SparseTensor>& inputs, int axis) {
  const int rank = inputs[0].rank();
  Tensor largest = inputs[0].dense_shape();
  for (const SparseTensor& input : inputs) {
    FL_CHECK(input.rank() == rank, "the inputs have ranks {} and {}", rank, input.rank());
    largest = maximum(largest, input.dense_shape());
  }
  const Value is_joined = equal(positions(rank), ops::checked_axis(axis, rank));
  std::vector<Tensor> shapes;
  shapes.reserve(inputs.size());
  for (const SparseTensor& input : inputs) {
    shapes.push_back(where(is_joined, input.dense_shape(), largest));
  }
  return shapes;
}

SparseTensor concat(int axis, const std::vector<SparseTensor>& inputs, bool expand_nonconcat_dims) {
  FL_CHECK(!inputs.empty(), "`sp_inputs` must hold at least one SparseTensor");
  if (inputs.size() == 1) return inputs[0];
  const std::size_t count = inputs.size();
  const std::vector<Tensor> expanded =
      expand_nonconcat_dims ? expanded_shapes(inputs, axis) : std::vector<Tensor>();
  std::vector<Tensor> operands(3 * count);
  for (std::size_t i = 0; i < count; ++i) {
    operands[i] = inputs[i].indices();
    operands[count + i] = inputs[i].values();
    operands[2 * count + i] = expand_nonconcat_dims ? expanded[i] : inputs[i].dense_shape();
  }
  const auto [indices, values, shape] =
      run_op<3>(instantiate("SparseConcat"_op,
                            {{"concat_dim", axis}, {"N", static_cast<std::int64_t>(count)}}),
                operands);
  return {indices, values, shape};
}

template <FixedString kOp, FixedString kOpWithCount>
Tensor reduce_segments(const Tensor& data, const Value& indices, const Value& ids,
                       const Value& count) {
  static constinit const SharedOp to_last_id(ops::OpId::of<kOp>());
  static constinit const SharedOp to_count(ops::OpId::of<kOpWithCount>());
  if (count.is_none()) return apply(to_last_id, data, to_indices(indices), to_indices(ids));
  return apply(to_count, data, to_indices(indices), to_indices(ids), to_indices(count));
}

template <FixedString kName, FixedString kOp, FixedString kOpWithCount>
Value segment_reduction(const Value& data, const Value& indices, const Value& ids,
                        const Value& count, std::string_view name) {
  return call<kName, "data indices segment_ids num_segments name sparse_gradient",
              reduce_segments<kOp, kOpWithCount>, kPicksRows>(data, indices, ids, count, name,
                                                              false);
}

Tensor sparse_dense_matmul(const Value& a, const Value& b, bool adjoint_a, bool adjoint_b) {
  if (b.is<SparseTensor>() && !a.is<SparseTensor>()) {
    return fuseline::transpose(sparse_dense_matmul(b, a, !adjoint_b, !adjoint_a));
  }
  const auto sparse = a.as<SparseTensor>();
  return apply(instantiate("SparseTensorDenseMatMul"_op,
                           {{"adjoint_a", adjoint_a}, {"adjoint_b", adjoint_b}}),
               sparse.indices(), sparse.values(), sparse.dense_shape(),
               to_tensor_like(b, sparse.dtype()));
}

}  // namespace
}  // namespace eager

using eager::call;

raw_ops::SparseReshapeResult raw_ops::SparseReshape(const Value& input_indices,
                                                    const Value& input_shape,
                                                    const Value& new_shape, std::string_view name) {
  const Value::List outputs =
      call<"raw_ops.SparseReshape", "input_indices input_shape new_shape name", eager::raw_reshape>(
          input_indices, input_shape, new_shape, name)
          .items();
  return {outputs.at(0), outputs.at(1)};
}

namespace sparse {

Value reshape(const Value& sp_input, const Value& shape, std::string_view name) {
  return call<"sparse.reshape", "sp_input shape name", eager::reshape>(sp_input, shape, name);
}

Value reorder(const Value& sp_input, std::string_view name) {
  return call<"sparse.reorder", "sp_input name", eager::reorder>(sp_input, name);
}

Value transpose(const Value& sp_input, const Value& perm, std::string_view name) {
  return call<"sparse.transpose", "sp_input perm name", eager::transpose>(sp_input, perm, name);
}

Value to_dense(const Value& sp_input, const Value& default_value, bool validate_indices,
               std::string_view name) {
  return call<"sparse.to_dense", "sp_input default_value validate_indices name", eager::to_dense,
              eager::kGrows>(sp_input, default_value, validate_indices, name);
}

Value from_dense(const Value& tensor, std::string_view name) {
  return call<"sparse.from_dense", "tensor name", eager::from_dense>(tensor, name);
}

std::pair<Value, Value> fill_empty_rows(const Value& sp_input, const Value& default_value,
                                        std::string_view name) {
  const Value::List outputs =
      call<"sparse.fill_empty_rows", "sp_input default_value name", eager::fill_empty_rows,
           eager::kGrows>(sp_input, default_value, name)
          .items();
  return {outputs.at(0), outputs.at(1)};
}

Value retain(const Value& sp_input, const Value& to_retain) {
  return call<"sparse.retain", "sp_input to_retain", eager::retain>(sp_input, to_retain);
}

Value concat(int axis, const Value& sp_inputs, bool expand_nonconcat_dims, std::string_view name) {
  return call<"sparse.concat", "axis sp_inputs expand_nonconcat_dims name", eager::concat>(
      axis, sp_inputs, expand_nonconcat_dims, name);
}

Value segment_sum(const Value& data, const Value& indices, const Value& segment_ids,
                  const Value& num_segments, std::string_view name) {
  return eager::segment_reduction<"sparse.segment_sum", "SparseSegmentSum",
                                  "SparseSegmentSumWithNumSegments">(data, indices, segment_ids,
                                                                     num_segments, name);
}

Value segment_mean(const Value& data, const Value& indices, const Value& segment_ids,
                   const Value& num_segments, std::string_view name) {
  return eager::segment_reduction<"sparse.segment_mean", "SparseSegmentMean",
                                  "SparseSegmentMeanWithNumSegments">(data, indices, segment_ids,
                                                                      num_segments, name);
}

Value segment_sqrt_n(const Value& data, const Value& indices, const Value& segment_ids,
                     const Value& num_segments, std::string_view name) {
  return eager::segment_reduction<"sparse.segment_sqrt_n", "SparseSegmentSqrtN",
                                  "SparseSegmentSqrtNWithNumSegments">(data, indices, segment_ids,
                                                                       num_segments, name);
}

Value sparse_dense_matmul(const Value& sp_a, const Value& b, const MatMulOptions& options) {
  return call<"sparse.sparse_dense_matmul", "sp_a b adjoint_a adjoint_b name",
              eager::sparse_dense_matmul>(sp_a, b, options.adjoint_a, options.adjoint_b,
                                          options.name);
}

}  // namespace sparse
}  // namespace fuseline
