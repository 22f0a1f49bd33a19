// Operations that work along axes: reductions, running totals, rankings and products.
#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/layers/products.h"
#include "keras/layers/promotion.h"
#include "keras/layers/softmax.h"
#include "keras/operations/operation.h"

namespace fuseline::keras {
namespace {

bool keeps_dims(const Call& call) { return option(call, {"keepdims", "keep_dims"}).flag(); }

Value* reduce_subject(const Call& call, ir::OpId reduction, Value* x) {
  return call.reduce(reduction, x, reduced_axes(call, x), keeps_dims(call));
}

// keras.ops sums bools and narrow integers as int32.
Value* summed_subject(const Call& call) {
  Value* x = subject(call);
  const bool widens =
      is_keras_operation(call) && !is_floating(dtype_of(x)) && size_of(dtype_of(x)) < 4;
  return call.cast(x, dtype_option(call, "dtype", widens ? DType::kInt32 : dtype_of(x)));
}

template <FixedString kOp>
Outputs total(const Call& call) {
  return {reduce_subject(call, ir::OpId::of<kOp>(), summed_subject(call))};
}

template <FixedString kOp>
Outputs extremum(const Call& call) {
  return {reduce_subject(call, ir::OpId::of<kOp>(), subject(call))};
}

template <FixedString kOp>
Outputs quantifier(const Call& call) {
  return {reduce_subject(call, ir::OpId::of<kOp>(), call.cast(subject(call), DType::kBool))};
}

Outputs mean(const Call& call) { return {reduce_subject(call, "Mean"_op, float_subject(call))}; }

Outputs variance(const Call& call) {
  Value* x = float_subject(call);
  Value* centre = call.reduce("Mean"_op, x, reduced_axes(call, x), /*keep_dims=*/true);
  return {reduce_subject(call, "Mean"_op, call.op("SquaredDifference"_op, {x, centre}))};
}

Outputs standard_deviation(const Call& call) {
  return {call.op("Sqrt"_op, {variance(call)[0].value})};
}

Outputs count_nonzero(const Call& call) {
  const DType dtype =
      dtype_option(call, "dtype", is_keras_operation(call) ? DType::kInt32 : DType::kInt64);
  return {reduce_subject(call, "Sum"_op, call.cast(call.cast(subject(call), DType::kBool), dtype))};
}

Outputs logsumexp(const Call& call) {
  Value* x = float_subject(call);
  return {log_sum_exp(call, x, reduced_axes(call, x), keeps_dims(call))};
}

// Over two axes, a numeric order means a matrix norm.
Outputs norm(const Call& call) {
  Value* x = float_subject(call);
  const Datum& order = option(call, {"ord"});
  const bool is_of_vectors = reduced_axes(call, x).size() == 1;
  if (is_of_vectors && order.is_number() && order.number() == 1) {
    return {reduce_subject(call, "Sum"_op, call.op("Abs"_op, {x}))};
  }
  const bool is_euclidean =
      order.is_none() ||
      (order.is_text() && (order.text() == "euclidean" || order.text() == "fro")) ||
      (is_of_vectors && order.is_number() && order.number() == 2);
  if (!is_euclidean) fail(ErrorCode::kUnimplemented, "ord={} is not supported", to_string(order));
  return {call.op("Sqrt"_op, {reduce_subject(call, "Sum"_op, call.op("Square"_op, {x}))})};
}

Outputs normalize(const Call& call) {
  Value* x = float_subject(call);
  if (const std::int64_t order = integer_option(call, {"order"}, 2); order != 2) {
    fail(ErrorCode::kUnimplemented, "order={} is not supported", order);
  }
  // TensorFlow's epsilon bounds the norm's square.
  const double least_norm = is_keras_operation(call)
                                ? number_option(call, {"epsilon"}, 1e-7)
                                : std::sqrt(number_option(call, {"epsilon"}, 1e-12));
  return {l2_normalize(call, x, reduced_axes(call, x), least_norm)};
}

// For None, TensorFlow takes the last axis and keras.ops all of them.
Ints softmax_axes(const Call& call, const Value* x) {
  const bool is_given = !option(call, {"axis", "dim"}).is_none();
  return is_given || is_keras_operation(call) ? reduced_axes(call, x) : Ints{-1};
}

Outputs softmax_operation(const Call& call) {
  Value* x = float_subject(call);
  return {softmax(call, x, softmax_axes(call, x))};
}

Outputs log_softmax(const Call& call) {
  Value* x = float_subject(call);
  const Ints axes = softmax_axes(call, x);
  if (axes == Ints{-1}) return {call.op("LogSoftmax"_op, {x})};
  return {call.sub(x, log_sum_exp(call, x, axes, /*keep_dims=*/true))};
}

// For None, TensorFlow takes the first axis.
Along scanned(const Call& call, Value* x) {
  if (is_keras_operation(call)) return along_axis(call, x);
  return {x, axis_in(integer_option(call, {"axis", "dimension"}, 0), rank_of(x))};
}

template <FixedString kOp>
Outputs position_of(const Call& call) {
  const auto [x, axis] = scanned(call, subject(call));
  const DType dtype =
      dtype_option(call, "output_type", is_keras_operation(call) ? DType::kInt32 : DType::kInt64);
  Value* y = call.op(ir::OpId::of<kOp>(), {x, call.int_scalar(axis)}, {{"output_type", dtype}});
  if (!keeps_dims(call)) return {y};
  const int rank = rank_of(subject(call));
  return {rank_of(x) == rank ? call.expand_dims(y, axis) : call.reshape(y, Ints(rank, 1))};
}

template <FixedString kOp>
Outputs running(const Call& call) {
  const auto [x, axis] = scanned(call, summed_subject(call));
  return {call.op(ir::OpId::of<kOp>(), {x, call.int_scalar(axis)},
                  {{"exclusive", option(call, {"exclusive"}).flag()},
                   {"reverse", option(call, {"reverse"}).flag()}})};
}

Outputs top_k(const Call& call) {
  ignore_option(call, "sorted");  // Sorted is one of the orders that False allows.
  ignore_option(call, "is_stable");
  const Datum& k = option(call, {"k"});
  const ir::Node& top =
      call.node("TopKV2"_op,
                {subject(call), k.is_none() ? call.int_scalar(1) : call.value_of(k, DType::kInt32)},
                {{"index_type", dtype_option(call, "index_type", DType::kInt32)}});
  return {top.output(0), top.output(1)};
}

std::vector<Value*> both_factors(const Call& call) {
  return promote(call, {first_parameter(call), parameter(call, 1, {"b", "x2"})});
}

Outputs matmul(const Call& call) {
  const std::vector<Value*> factors = both_factors(call);
  Value* a = factors[0];
  Value* b = factors[1];
  if (rank_of(b) == 1) return {contract(call, a, {-1}, b, {0})};
  if (rank_of(a) == 1) return {contract(call, a, {0}, b, {-2})};
  const auto is_transposed = [&](std::string_view plain, std::string_view adjoint) {
    return option(call, {plain}).flag() != option(call, {adjoint}).flag();
  };
  const bool turns_a = is_transposed("transpose_a", "adjoint_a");
  const bool turns_b = is_transposed("transpose_b", "adjoint_b");
  if (rank_of(a) == 2 && rank_of(b) == 2) {
    return {call.op("MatMul"_op, {a, b}, {{"transpose_a", turns_a}, {"transpose_b", turns_b}})};
  }
  return {call.op("BatchMatMulV2"_op, {a, b}, {{"adj_x", turns_a}, {"adj_y", turns_b}})};
}

Outputs numpy_dot(const Call& call) {
  const std::vector<Value*> factors = both_factors(call);
  if (rank_of(factors[0]) == 0 || rank_of(factors[1]) == 0)
    return {call.mul(factors[0], factors[1])};
  return {contract(call, factors[0], {-1}, factors[1], {std::max(rank_of(factors[1]) - 2, 0)})};
}

Outputs tensordot(const Call& call) {
  const std::vector<Value*> factors = both_factors(call);
  const Datum& axes = option(call, {"axes"});
  if (axes.is_list()) {
    return {contract(call, factors[0], axes.at(0).integers(), factors[1], axes.at(1).integers())};
  }
  const int count = axis_in(integer_option(call, {"axes"}, 2), rank_of(factors[0]) + 1);
  return {contract(call, factors[0], axis_range(-count, 0), factors[1], axis_range(0, count))};
}

Outputs einsum(const Call& call) {
  std::string equation = option(call, {"subscripts"}).text();
  std::erase(equation, ' ');
  ignore_option(call, "optimize");
  const std::vector<Value*> factors = promote(call, call.arguments());
  return {
      call.op("Einsum"_op, ir::Operands(factors.begin(), factors.end()), {{"equation", equation}})};
}

}  // namespace

Family reduction_operations() {
  return operation_family(
      "Reductions and products",
      {{"tf.math.reduce_sum tf.compat.v1.math.reduce_sum keras.ops.Sum", total<"Sum">},
       {"tf.math.reduce_prod keras.ops.Prod", total<"Prod">},
       {"tf.math.reduce_mean tf.compat.v1.math.reduce_mean keras.ops.Mean", mean},
       {"tf.math.reduce_max keras.ops.Max keras.ops.Amax", extremum<"Max">},
       {"tf.math.reduce_min keras.ops.Min keras.ops.Amin", extremum<"Min">},
       {"tf.math.reduce_any keras.ops.Any", quantifier<"Any">},
       {"tf.math.reduce_all keras.ops.All", quantifier<"All">},
       {"tf.math.reduce_variance keras.ops.Var", variance},
       {"tf.math.reduce_std keras.ops.Std", standard_deviation},
       {"tf.math.reduce_logsumexp keras.ops.Logsumexp", logsumexp},
       {"tf.math.count_nonzero keras.ops.CountNonzero", count_nonzero},
       {"tf.norm tf.compat.v1.norm keras.ops.Norm", norm},
       {"tf.math.l2_normalize keras.ops.Normalize", normalize},
       {"tf.nn.softmax tf.compat.v1.nn.softmax keras.ops.Softmax", softmax_operation},
       {"tf.nn.log_softmax keras.ops.LogSoftmax", log_softmax},
       {"tf.math.argmax keras.ops.Argmax", position_of<"ArgMax">},
       {"tf.math.argmin keras.ops.Argmin", position_of<"ArgMin">},
       {"tf.math.cumsum keras.ops.Cumsum", running<"Cumsum">},
       {"tf.math.cumprod keras.ops.Cumprod", running<"Cumprod">},
       {"tf.math.top_k keras.ops.TopK", top_k},
       {"tf.linalg.matmul keras.ops.Matmul", matmul},
       {"keras.ops.Dot", numpy_dot},
       {"tf.tensordot keras.ops.Tensordot", tensordot},
       {"keras.ops.Einsum", einsum}});
}

}  // namespace fuseline::keras
