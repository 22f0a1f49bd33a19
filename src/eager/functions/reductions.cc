#include <numeric>

#include "eager/convert.h"
#include "eager/function.h"
#include "eager/run_op.h"
#include "eager/trace/sizes.h"
#include "fuseline/math.h"

namespace fuseline {
namespace eager {
namespace {

ops::Attrs keeping_dims() { return {{"keep_dims", true}}; }

constinit const SharedOp kSegmentSum("SegmentSum"_op);
constinit const SharedOp kUnsortedSegmentSum("UnsortedSegmentSum"_op);

template <FixedString kOp>
Tensor reduce(const Tensor& input, const Value& axis, bool keepdims) {
  static constinit const SharedOp dropping(ops::OpId::of<kOp>());
  static constinit const SharedOp keeping(ops::OpId::of<kOp>(), keeping_dims);
  const SharedOp& op = keepdims ? keeping : dropping;
  if (!axis.is_none()) return apply(op, input, to_indices(axis));
  ops::Ints all(input.rank());
  std::iota(all.begin(), all.end(), 0);
  return apply(op, input, int_vector(all));
}

template <FixedString kName, FixedString kOp>
Value reduction(const Value& input, const Value& axis, bool keepdims, std::string_view name) {
  return call<kName, "input_tensor axis keepdims name", reduce<kOp>>(input, axis, keepdims, name);
}

template <FixedString kOp>
Tensor arg_extreme(const Tensor& input, std::optional<std::int64_t> axis, DType output_type) {
  return apply(instantiate(ops::OpId::of<kOp>(), {{"output_type", output_type}}), input,
               int_scalar(axis.value_or(0)));
}

Tensor cumsum(const Tensor& x, std::int64_t axis, bool exclusive, bool reverse) {
  return apply(instantiate("Cumsum"_op, {{"exclusive", exclusive}, {"reverse", reverse}}), x,
               int_scalar(axis));
}

Tensor segment_sum(const Tensor& data, const Value& segment_ids) {
  return apply(kSegmentSum, data, to_indices(segment_ids));
}

Tensor unsorted_segment_sum(const Tensor& data, const Value& segment_ids,
                            const Value& num_segments) {
  return apply(kUnsortedSegmentSum, data, to_indices(segment_ids), Size(num_segments).tensor());
}

Value top_k(const Tensor& input, const Value& k, bool sorted, DType index_type) {
  const auto [values, indices] =
      run_op<2>(instantiate("TopKV2"_op, {{"sorted", sorted}, {"index_type", index_type}}),
                std::array{input, int32_scalar(k)});
  return Value::List{values, indices};
}

}  // namespace
}  // namespace eager

namespace math {

using eager::call;

Value reduce_sum(const Value& input_tensor, const Value& axis, bool keepdims,
                 std::string_view name) {
  return eager::reduction<"math.reduce_sum", "Sum">(input_tensor, axis, keepdims, name);
}

Value reduce_mean(const Value& input_tensor, const Value& axis, bool keepdims,
                  std::string_view name) {
  return eager::reduction<"math.reduce_mean", "Mean">(input_tensor, axis, keepdims, name);
}

Value reduce_max(const Value& input_tensor, const Value& axis, bool keepdims,
                 std::string_view name) {
  return eager::reduction<"math.reduce_max", "Max">(input_tensor, axis, keepdims, name);
}

Value reduce_min(const Value& input_tensor, const Value& axis, bool keepdims,
                 std::string_view name) {
  return eager::reduction<"math.reduce_min", "Min">(input_tensor, axis, keepdims, name);
}

Value reduce_prod(const Value& input_tensor, const Value& axis, bool keepdims,
                  std::string_view name) {
  return eager::reduction<"math.reduce_prod", "Prod">(input_tensor, axis, keepdims, name);
}

Value reduce_all(const Value& input_tensor, const Value& axis, bool keepdims,
                 std::string_view name) {
  return eager::reduction<"math.reduce_all", "All">(input_tensor, axis, keepdims, name);
}

Value reduce_any(const Value& input_tensor, const Value& axis, bool keepdims,
                 std::string_view name) {
  return eager::reduction<"math.reduce_any", "Any">(input_tensor, axis, keepdims, name);
}

Value argmax(const Value& input, const Value& axis, DType output_type, std::string_view name) {
  return call<"math.argmax", "input axis output_type name", eager::arg_extreme<"ArgMax">>(
      input, axis, output_type, name);
}

Value argmin(const Value& input, const Value& axis, DType output_type, std::string_view name) {
  return call<"math.argmin", "input axis output_type name", eager::arg_extreme<"ArgMin">>(
      input, axis, output_type, name);
}

Value cumsum(const Value& x, int axis, const CumsumOptions& options) {
  return call<"math.cumsum", "x axis exclusive reverse name", eager::cumsum>(
      x, axis, options.exclusive, options.reverse, options.name);
}

Value::List top_k(const Value& input, const Value& k, DType index_type, std::string_view name) {
  return call<"math.top_k", "input k sorted index_type name", eager::top_k>(input, k, true,
                                                                            index_type, name)
      .items();
}

Value segment_sum(const Value& data, const Value& segment_ids, std::string_view name) {
  return call<"math.segment_sum", "data segment_ids name", eager::segment_sum>(data, segment_ids,
                                                                               name);
}

Value unsorted_segment_sum(const Value& data, const Value& segment_ids, const Value& num_segments,
                           std::string_view name) {
  return call<"math.unsorted_segment_sum", "data segment_ids num_segments name",
              eager::unsorted_segment_sum>(data, segment_ids, num_segments, name);
}

}  // namespace math
}  // namespace fuseline
