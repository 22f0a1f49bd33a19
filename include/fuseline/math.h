#pragma once

#include <string_view>

#include "fuseline/value.h"

namespace fuseline::math {

// Elementwise functions of dense or ragged tensors. Those that keep 0 at 0 (abs, negative, sign,
// square, sqrt, erf and tanh) take sparse tensors too.
Value abs(const Value& x, std::string_view name = {});
Value negative(const Value& x, std::string_view name = {});
Value sign(const Value& x, std::string_view name = {});
Value square(const Value& x, std::string_view name = {});
Value sqrt(const Value& x, std::string_view name = {});
Value rsqrt(const Value& x, std::string_view name = {});
Value reciprocal(const Value& x, std::string_view name = {});
Value exp(const Value& x, std::string_view name = {});
Value log(const Value& x, std::string_view name = {});
Value log1p(const Value& x, std::string_view name = {});
Value erf(const Value& x, std::string_view name = {});
Value sin(const Value& x, std::string_view name = {});
Value cos(const Value& x, std::string_view name = {});
Value floor(const Value& x, std::string_view name = {});
Value ceil(const Value& x, std::string_view name = {});
Value round(const Value& x, std::string_view name = {});
Value sigmoid(const Value& x, std::string_view name = {});
Value tanh(const Value& x, std::string_view name = {});
Value softplus(const Value& features, std::string_view name = {});
Value is_nan(const Value& x, std::string_view name = {});
Value is_finite(const Value& x, std::string_view name = {});
Value logical_not(const Value& x, std::string_view name = {});

// These broadcast, and never promote: both tensors must have one dtype. Dividing integers gives
// floats. A sparse `x` may be multiplied or divided by a dense `y`.
Value add(const Value& x, const Value& y, std::string_view name = {});
Value subtract(const Value& x, const Value& y, std::string_view name = {});
Value multiply(const Value& x, const Value& y, std::string_view name = {});
Value divide(const Value& x, const Value& y, std::string_view name = {});
Value divide_no_nan(const Value& x, const Value& y, std::string_view name = {});
Value floordiv(const Value& x, const Value& y, std::string_view name = {});
Value floormod(const Value& x, const Value& y, std::string_view name = {});
Value pow(const Value& x, const Value& y, std::string_view name = {});
Value maximum(const Value& x, const Value& y, std::string_view name = {});
Value minimum(const Value& x, const Value& y, std::string_view name = {});
Value squared_difference(const Value& x, const Value& y, std::string_view name = {});
Value equal(const Value& x, const Value& y, std::string_view name = {});
Value not_equal(const Value& x, const Value& y, std::string_view name = {});
Value less(const Value& x, const Value& y, std::string_view name = {});
Value less_equal(const Value& x, const Value& y, std::string_view name = {});
Value greater(const Value& x, const Value& y, std::string_view name = {});
Value greater_equal(const Value& x, const Value& y, std::string_view name = {});
Value logical_and(const Value& x, const Value& y, std::string_view name = {});
Value logical_or(const Value& x, const Value& y, std::string_view name = {});
Value logical_xor(const Value& x, const Value& y, std::string_view name = {});

// The sum of a list of tensors of one shape.
Value add_n(const Value& inputs, std::string_view name = {});

// `axis` is an integer, a list of them, or none for all axes. The input may be ragged.
Value reduce_sum(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                 std::string_view name = {});
Value reduce_mean(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                  std::string_view name = {});
Value reduce_max(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                 std::string_view name = {});
Value reduce_min(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                 std::string_view name = {});
Value reduce_prod(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                  std::string_view name = {});
Value reduce_all(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                 std::string_view name = {});
Value reduce_any(const Value& input_tensor, const Value& axis = {}, bool keepdims = false,
                 std::string_view name = {});

// The default axis is the first.
Value argmax(const Value& input, const Value& axis = {}, DType output_type = DType::kInt64,
             std::string_view name = {});
Value argmin(const Value& input, const Value& axis = {}, DType output_type = DType::kInt64,
             std::string_view name = {});

struct CumsumOptions {
  bool exclusive = false;
  bool reverse = false;
  std::string_view name{};
};
Value cumsum(const Value& x, int axis = 0, const CumsumOptions& options = {});

// Sums the rows of `data` that share a segment id. The first needs its ids in order.
Value segment_sum(const Value& data, const Value& segment_ids, std::string_view name = {});
Value unsorted_segment_sum(const Value& data, const Value& segment_ids, const Value& num_segments,
                           std::string_view name = {});

// The `k` largest along the last axis, the largest first, and their indices.
Value::List top_k(const Value& input, const Value& k = 1, DType index_type = DType::kInt32,
                  std::string_view name = {});
Value l2_normalize(const Value& x, const Value& axis = {}, double epsilon = 1e-12,
                   std::string_view name = {});

}  // namespace fuseline::math

namespace fuseline {

// The names that TensorFlow also has at its top level.
using math::abs;
using math::add;
using math::add_n;
using math::argmax;
using math::argmin;
using math::cos;
using math::cumsum;
using math::divide;
using math::equal;
using math::exp;
using math::floor;
using math::greater;
using math::greater_equal;
using math::less;
using math::less_equal;
using math::logical_and;
using math::logical_not;
using math::logical_or;
using math::maximum;
using math::minimum;
using math::multiply;
using math::negative;
using math::not_equal;
using math::pow;
using math::reduce_all;
using math::reduce_any;
using math::reduce_max;
using math::reduce_mean;
using math::reduce_min;
using math::reduce_prod;
using math::reduce_sum;
using math::round;
using math::sigmoid;
using math::sign;
using math::sin;
using math::sqrt;
using math::square;
using math::subtract;
using math::tanh;

Value cast(const Value& x, DType dtype, std::string_view name = {});
Value clip_by_value(const Value& t, const Value& clip_value_min, const Value& clip_value_max,
                    std::string_view name = {});

}  // namespace fuseline
