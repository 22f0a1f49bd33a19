#include "ops/index_operands.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/operand_checks.h"

namespace fuseline::ops {
namespace {

// Each costs some hundred bytes at load, for an attribute of a few.
constexpr std::int64_t kMostOutputs = 1 << 16;

}  // namespace

void expect_index_dtype(DType dtype, std::string_view role) {
  FL_CHECK(dtype == DType::kInt32 || dtype == DType::kInt64, "{} must be int32 or int64, but is {}",
           role, dtype);
}

Shape per_axis_ints(const Tensor& tensor, std::string_view role) {
  // StridedSlice takes these too.
  if (tensor.dtype() == DType::kInt16) return per_axis_ints(as_int64(tensor), role);
  expect_index_dtype(tensor.dtype(), role);
  // Paddings have two numbers for each axis.
  const std::int64_t most = tensor.rank() == 2 ? 2 * kMostAxes : kMostAxes;
  FL_CHECK(tensor.size() <= most, "{} has {} elements, but a tensor has at most {} axes", role,
           tensor.size(), kMostAxes);
  if (tensor.dtype() == DType::kInt64) return Shape(tensor.data<std::int64_t>());
  Shape values;
  for (const std::int32_t value : tensor.data<std::int32_t>()) values.push_back(value);
  return values;
}

Shape per_axis_ints(const Tensor& tensor, int rank, std::string_view role) {
  FL_CHECK(tensor.rank() == 1 && tensor.size() == rank,
           "{} must be a vector with one element for each of {} axes, but has shape {}", role, rank,
           tensor.shape());
  return per_axis_ints(tensor, role);
}

std::int64_t scalar_int(const Tensor& tensor, std::string_view role) {
  expect_rank(tensor, 0, role);
  return single_int(tensor, role);
}

std::int64_t single_int(const Tensor& tensor, std::string_view role) {
  expect_index_dtype(tensor.dtype(), role);
  FL_CHECK(tensor.size() == 1, "{} must be a single integer, but has shape {}", role,
           tensor.shape());
  return tensor.dtype() == DType::kInt32 ? tensor.item<std::int32_t>()
                                         : tensor.item<std::int64_t>();
}

DType index_dtype(AttrReader& attrs, std::string_view name, DType fallback) {
  const auto dtype = attrs.get<DType>(name, fallback);
  FL_CHECK(dtype == DType::kInt32 || dtype == DType::kInt64,
           "attribute {} must be int32 or int64, but is {}", name, dtype);
  return dtype;
}

int output_count(AttrReader& attrs, std::string_view name, int least) {
  const auto count = attrs.get<std::int64_t>(name);
  FL_CHECK(count >= least && count <= kMostOutputs, "attribute {} must be in [{}, {}], but is {}",
           name, least, kMostOutputs, count);
  return static_cast<int>(count);
}

Tensor index_tensor(const Context& context, DType dtype, Shape shape,
                    std::span<const std::int64_t> values) {
  Tensor result = context.allocate(dtype, std::move(shape));
  if (dtype == DType::kInt64) {
    std::copy(values.begin(), values.end(), result.mutable_data<std::int64_t>().begin());
    return result;
  }
  std::int32_t* to = result.mutable_data<std::int32_t>().data();
  for (const std::int64_t value : values) {
    FL_CHECK(value == static_cast<std::int32_t>(value), "{} does not fit in int32", value);
    *to++ = static_cast<std::int32_t>(value);
  }
  return result;
}

Tensor index_vector(const Context& context, DType dtype, std::span<const std::int64_t> values) {
  return index_tensor(context, dtype, {static_cast<std::int64_t>(values.size())}, values);
}

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  FL_CHECK(!__builtin_add_overflow(a, b, &sum), "the size {} + {} overflows int64", a, b);
  return sum;
}

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  FL_CHECK(!__builtin_mul_overflow(a, b, &product), "the size {} * {} overflows int64", a, b);
  return product;
}

}  // namespace fuseline::ops
