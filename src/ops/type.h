#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/check.h"
#include "fuseline/tensor.h"
#include "ops/dim.h"

namespace fuseline::ops {

// Inclusive bounds on every element of an integer or bool tensor.
struct IntRange {
  std::int64_t min = std::numeric_limits<std::int64_t>::min();
  std::int64_t max = std::numeric_limits<std::int64_t>::max();

  friend bool operator==(const IntRange& a, const IntRange& b) = default;
};

// What is known about a value at load. Every fact holds in every run that gets as far as computing
// the value. The graph turns each unknown size that inference returns into a new symbol.
struct Type {
  // `elements` is tracked for tensors up to this size.
  static constexpr std::int64_t kMostElements = 16;

  DType dtype = DType::kInvalid;
  std::optional<Dims> shape;  // Absent when the rank is unknown.
  Tensor constant;            // Defined for the output of a Const.
  // The contents of a small int32 or int64 tensor, flat: how shape arithmetic is followed.
  std::optional<Dims> elements;
  IntRange range;
  // For a tensor list: the type of its items stacked, so that axis 0 is its length. May be null.
  std::shared_ptr<const Type> stacked;

  // Out of line, as types are copied in every op's inference.
  Type();
  explicit Type(DType dtype, std::optional<Dims> shape = std::nullopt);
  Type(const Type& other);
  Type(Type&& other) noexcept;
  Type& operator=(const Type& other);
  Type& operator=(Type&& other) noexcept;
  ~Type();

  static Type scalar(DType dtype);
  static Type vector(DType dtype, Dim size = {});
  static Type of_rank(DType dtype, int rank);
  static Type declared(DType dtype, const PartialShape& shape);
  static Type of_constant(const Tensor& value);

  // -1 when unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  // Negative axes count from the end. Unknown when the rank is, or there is no such axis.
  Dim dim(int axis) const;
  Dim element_count() const;
  std::optional<Shape> static_shape() const;
  PartialShape partial_shape() const;

  // The dtype and shape alone: the type of a result computed from this one, element by element.
  Type layout() const;
  Type with_dtype(DType other) const;
  // This tensor's elements picked or reordered under a new shape: keeps the dtype and the range.
  Type rearranged(std::optional<Dims> new_shape) const;

  // The contents, when they are all known integers.
  std::optional<std::vector<std::int64_t>> ints() const;
  std::optional<std::int64_t> single_int() const;
  // The shape that this integer vector spells, with negative entries unknown.
  std::optional<Dims> spelled_shape() const;

  friend bool operator==(const Type& a, const Type& b);
};

using Types = std::vector<Type>;

bool provably_same_shape(const Type& a, const Type& b);
// The shape of an elementwise result under NumPy's broadcasting.
std::optional<Dims> broadcast(const std::optional<Dims>& a, const std::optional<Dims>& b);
// What holds of a value that is either `a` or `b`.
Type join(const Type& a, const Type& b);

// For example "float32[?,7]".
std::string to_string(const Type& type);

}  // namespace fuseline::ops

template <>
struct fmt::formatter<fuseline::ops::Type> : fuseline::ToStringFormatter<fuseline::ops::Type> {};
