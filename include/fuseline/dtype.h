#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "fuseline/half.h"

namespace fuseline {

enum class DType : std::uint8_t {
  kInvalid,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
  kString,  // Elements are std::string_view.
  // The rest are found only inside a model.
  kComplex64,
  kComplex128,
  kVariant,   // A tensor list.
  kResource,  // A lookup table.
};

// TensorFlow's name for the type, such as "float32".
std::string_view to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

// Bytes per element; 0 for the types that have no elements.
std::size_t size_of(DType dtype);

constexpr bool is_floating(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kFloat64;
}
constexpr bool is_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUInt64; }
// The real numbers.
constexpr bool is_numeric(DType dtype) { return is_floating(dtype) || is_integer(dtype); }
constexpr bool is_complex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

// The DType whose elements are T.
// clang-format off
template <typename T> inline constexpr DType kDTypeOf = DType::kInvalid;
template <> inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <> inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <> inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <> inline constexpr DType kDTypeOf<std::int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<std::int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<std::int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<std::int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<std::uint8_t> = DType::kUInt8;
template <> inline constexpr DType kDTypeOf<std::uint16_t> = DType::kUInt16;
template <> inline constexpr DType kDTypeOf<std::uint32_t> = DType::kUInt32;
template <> inline constexpr DType kDTypeOf<std::uint64_t> = DType::kUInt64;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<std::string_view> = DType::kString;
// clang-format on

template <typename T>
concept Element = kDTypeOf<T> != DType::kInvalid;

}  // namespace fuseline
