#pragma once

#include <cstdint>
#include <string_view>

#include "core/most_axes.h"
#include "ops/op.h"

// Reading and making the small integer tensors that steer ops.
namespace fuseline::ops {

// Refuses all but int32 and int64.
void expect_index_dtype(DType dtype, std::string_view role);

// The elements of an int32 or int64 tensor with about one for each axis. They come as a Shape,
// which holds a few without allocating, but may be negative.
Shape per_axis_ints(const Tensor& tensor, std::string_view role);
// The same, of a vector with exactly one for each of `rank` axes.
Shape per_axis_ints(const Tensor& tensor, int rank, std::string_view role);

// The value of an int32 or int64 scalar.
std::int64_t scalar_int(const Tensor& tensor, std::string_view role);
// The same where TensorFlow also takes a vector of one element.
std::int64_t single_int(const Tensor& tensor, std::string_view role);

// An attribute that chooses between int32 and int64.
DType index_dtype(AttrReader& attrs, std::string_view name, DType fallback = DType::kInt32);
// An attribute that gives a number of outputs.
int output_count(AttrReader& attrs, std::string_view name, int least);

// An int32 or int64 tensor with these values. Refuses one that does not fit.
Tensor index_tensor(const Context& context, DType dtype, Shape shape,
                    std::span<const std::int64_t> values);
Tensor index_vector(const Context& context, DType dtype, std::span<const std::int64_t> values);

// Sizes as an op was asked for them. Refuses a sum or product that overflows.
std::int64_t checked_sum(std::int64_t a, std::int64_t b);
std::int64_t checked_product(std::int64_t a, std::int64_t b);

}  // namespace fuseline::ops
