#include "core/tensor_values.h"

#include <algorithm>
#include <cstring>

#include "core/complex.h"

namespace fuseline {
namespace {

using WholeTypes = JoinTypes<IntegerTypes, TypeList<bool>>;
using ArithmeticTypes = JoinTypes<NumberTypes, TypeList<bool>>;

void expect_whole(const Tensor& tensor) {
  FL_CHECK(is_integer(tensor.dtype()) || tensor.dtype() == DType::kBool,
           "expected integers, found {}", tensor.dtype());
}

template <typename To, typename Types>
void read_all(Types types, const Tensor& tensor, To* out) {
  visit(types, tensor.dtype(), [&]<typename T>() {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number.
    for (const T value : tensor.data<T>()) *out++ = static_cast<To>(static_cast<Widened<T>>(value));
  });
}

template <typename From>
Tensor converted(DType dtype, Shape shape, std::span<const From> values) {
  if (is_complex(dtype)) return from_reals(converted(part_dtype(dtype), std::move(shape), values));
  Tensor result = Tensor::uninitialized(dtype, {static_cast<std::int64_t>(values.size())});
  visit(ArithmeticTypes{}, dtype, [&]<typename T>() {
    T* out = result.mutable_data<T>().data();
    for (const From value : values) *out++ = static_cast<T>(static_cast<Widened<T>>(value));
  });
  return std::move(result).reshaped(std::move(shape));
}

}  // namespace

std::vector<std::int64_t> to_ints(const Tensor& tensor) {
  expect_whole(tensor);
  std::vector<std::int64_t> values(tensor.size());
  read_all(WholeTypes{}, tensor, values.data());
  return values;
}

std::int64_t to_int(const Tensor& tensor) {
  expect_whole(tensor);
  return visit(WholeTypes{}, tensor.dtype(),
               [&]<typename T>() { return static_cast<std::int64_t>(tensor.item<T>()); });
}

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  read_all(ArithmeticTypes{}, tensor, values.data());
  return values;
}

Tensor as_int64(const Tensor& tensor) {
  if (tensor.dtype() == DType::kInt64) return tensor;
  expect_whole(tensor);
  Tensor result = Tensor::uninitialized(DType::kInt64, tensor.shape());
  read_all(WholeTypes{}, tensor, result.mutable_data<std::int64_t>().data());
  return result;
}

Tensor from_ints(DType dtype, Shape shape, std::span<const std::int64_t> values) {
  return converted(dtype, std::move(shape), values);
}

Tensor from_doubles(DType dtype, Shape shape, std::span<const double> values) {
  return converted(dtype, std::move(shape), values);
}

void normalize_bools(Tensor& tensor) {
  if (tensor.dtype() != DType::kBool) return;
  for (std::byte& byte : std::span(tensor.mutable_bytes(), tensor.byte_size())) {
    byte = std::min(byte, std::byte{1});
  }
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.bytes() == b.bytes() || a.size() == 0) return true;
  if (a.dtype() == DType::kString) {
    const auto texts = a.data<std::string_view>();
    return std::equal(texts.begin(), texts.end(), b.data<std::string_view>().begin());
  }
  return size_of(a.dtype()) != 0 && std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

std::size_t hash_of(const Tensor& tensor) {
  constexpr std::size_t kMostBytes = 1024;
  constexpr std::size_t kMultiplier = 0x9E3779B97F4A7C15;
  const std::hash<std::string_view> hash_bytes;
  auto hash = static_cast<std::size_t>(tensor.dtype());
  for (const std::int64_t size : tensor.shape()) hash = hash * kMultiplier + size;
  const std::size_t bytes = std::min(tensor.byte_size(), kMostBytes);
  if (tensor.dtype() == DType::kString) {
    for (const auto text : tensor.data<std::string_view>().first(bytes / size_of(DType::kString))) {
      hash = hash * kMultiplier + hash_bytes(text);
    }
    return hash;
  }
  if (size_of(tensor.dtype()) == 0) return std::hash<const void*>{}(tensor.bytes());
  return hash * kMultiplier + hash_bytes({reinterpret_cast<const char*>(tensor.bytes()), bytes});
}

}  // namespace fuseline
