#include "ops/type.h"

#include <algorithm>

#include "core/element_summary.h"
#include "core/most_axes.h"
#include "core/tensor_values.h"

namespace fuseline::ops {
namespace {

std::optional<Dims> join_dims(const std::optional<Dims>& a, const std::optional<Dims>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Dims joined = *a;
  for (std::size_t i = 0; i < joined.size(); ++i) {
    if (joined[i] != (*b)[i]) joined[i] = Dim();
  }
  return joined;
}

Dim broadcast_dim(Dim a, Dim b) {
  if (a.is(1) || a == b) return b;
  if (b.is(1)) return a;
  // A known size other than 1 decides; of two symbols, either might be the 1.
  if (a.is_known()) return a;
  return b.is_known() ? b : Dim();
}

}  // namespace

Type::Type() = default;
Type::Type(DType dtype, std::optional<Dims> shape) : dtype(dtype), shape(std::move(shape)) {}
Type::Type(const Type& other) = default;
Type::Type(Type&& other) noexcept = default;
Type& Type::operator=(const Type& other) = default;
Type& Type::operator=(Type&& other) noexcept = default;
Type::~Type() = default;

Type Type::scalar(DType dtype) { return Type(dtype, Dims{}); }
Type Type::vector(DType dtype, Dim size) { return Type(dtype, Dims{size}); }
Type Type::of_rank(DType dtype, int rank) {
  return rank < 0 ? Type(dtype) : Type(dtype, Dims(rank));
}

Type Type::declared(DType dtype, const PartialShape& shape) {
  if (!shape) return Type(dtype);
  Dims dims;
  for (const std::int64_t size : *shape) dims.push_back(size < 0 ? Dim() : Dim(size));
  return Type(dtype, std::move(dims));
}

Type Type::of_constant(const Tensor& value) {
  const DType dtype = value.dtype();
  Type type(dtype, Dims(value.shape().begin(), value.shape().end()));
  type.constant = value;
  if (dtype != DType::kBool && (!is_integer(dtype) || dtype == DType::kUInt64)) return type;

  if (value.size() > 0) {
    // A small part of a large constant gets its own, tighter bounds.
    constexpr std::int64_t kMostAlwaysRead = 4096;
    const ElementSummary* known =
        value.size() > kMostAlwaysRead ? ElementSummary::carried_by(value) : nullptr;
    const ElementSummary summary = known != nullptr ? *known : ElementSummary::measure(value);
    type.range = {summary.least, summary.greatest};
  }
  if ((dtype == DType::kInt32 || dtype == DType::kInt64) && value.size() <= kMostElements) {
    const std::vector<std::int64_t> values = to_ints(value);
    type.elements = Dims(values.begin(), values.end());
  }
  return type;
}

Dim Type::dim(int axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? (*shape)[axis] : Dim();
}

Dim Type::element_count() const {
  if (!shape) return {};
  Dim count = 1;
  for (const Dim size : *shape) count = count * size;
  return count;
}

std::optional<Shape> Type::static_shape() const {
  if (!shape) return std::nullopt;
  Shape result;
  for (const Dim size : *shape) {
    if (!size.is_known()) return std::nullopt;
    result.push_back(size.value());
  }
  return result;
}

PartialShape Type::partial_shape() const {
  if (!shape) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const Dim size : *shape) sizes.push_back(size.is_known() ? size.value() : -1);
  return sizes;
}

Type Type::layout() const { return Type(dtype, shape); }
Type Type::with_dtype(DType other) const { return Type(other, shape); }

Type Type::rearranged(std::optional<Dims> new_shape) const {
  Type type(dtype, std::move(new_shape));
  type.range = range;
  return type;
}

std::optional<std::vector<std::int64_t>> Type::ints() const {
  if (constant.defined() && is_integer(dtype)) return to_ints(constant);
  if (!elements) return std::nullopt;
  std::vector<std::int64_t> values;
  for (const Dim element : *elements) {
    if (!element.is_known()) return std::nullopt;
    values.push_back(element.value());
  }
  return values;
}

std::optional<std::int64_t> Type::single_int() const {
  if (constant.defined() && constant.size() != 1) return std::nullopt;
  const auto values = ints();
  return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
}

std::optional<Dims> Type::spelled_shape() const {
  std::optional<Dims> dims = elements;
  if (!dims && rank() == 1 && dim(0).is_known() && dim(0).value() <= kMostAxes) {
    const auto values = ints();
    dims = values ? Dims(values->begin(), values->end()) : Dims(dim(0).value());
  }
  if (!dims) return std::nullopt;
  for (Dim& size : *dims) {
    if (size.is_known() && size.value() < 0) size = Dim();
  }
  return dims;
}

bool operator==(const Type& a, const Type& b) {
  const bool same_items =
      a.stacked && b.stacked ? *a.stacked == *b.stacked : a.stacked == b.stacked;
  return a.dtype == b.dtype && a.shape == b.shape && a.elements == b.elements &&
         a.range == b.range && same_items && identical(a.constant, b.constant);
}

bool provably_same_shape(const Type& a, const Type& b) {
  return a.shape && b.shape &&
         std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(),
                    provably_equal);
}

std::optional<Dims> broadcast(const std::optional<Dims>& a, const std::optional<Dims>& b) {
  if (!a || !b) return std::nullopt;
  const Dims& shorter = a->size() < b->size() ? *a : *b;
  Dims result = a->size() < b->size() ? *b : *a;
  const std::size_t offset = result.size() - shorter.size();
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    result[offset + i] = broadcast_dim(result[offset + i], shorter[i]);
  }
  return result;
}

Type join(const Type& a, const Type& b) {
  Type joined(a.dtype, join_dims(a.shape, b.shape));
  joined.elements = join_dims(a.elements, b.elements);
  joined.range = {std::min(a.range.min, b.range.min), std::max(a.range.max, b.range.max)};
  if (a.stacked && b.stacked) {
    joined.stacked = std::make_shared<const Type>(join(*a.stacked, *b.stacked));
  }
  return joined;
}

std::string to_string(const Type& type) {
  return fmt::format("{}{}", type.dtype, fuseline::to_string(type.partial_shape()));
}

}  // namespace fuseline::ops
