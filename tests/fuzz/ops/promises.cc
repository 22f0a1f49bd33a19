#include "fuzz/ops/promises.h"

#include <algorithm>
#include <limits>

#include "core/tensor_values.h"
#include "ops/strings/text.h"

namespace fuseline::fuzz {
namespace {

// Inference takes a symbol to fit int32.
void hide_as_symbols(ops::Dims& dims) {
  for (ops::Dim& dim : dims) {
    const bool fits = dim.value() >= 0 && dim.value() <= std::numeric_limits<std::int32_t>::max();
    dim = fits ? ops::Dim::symbol(dim.value()) : ops::Dim();
  }
}

bool describes(const std::optional<ops::Dims>& dims, std::span<const std::int64_t> values) {
  const auto fits = [](ops::Dim dim, std::int64_t value) {
    auto size = static_cast<std::uint64_t>(dim.value());
    for (const std::int64_t symbol : dim.symbols()) size *= symbol;
    return dim.is_unknown() || size == static_cast<std::uint64_t>(value);
  };
  return !dims || std::equal(dims->begin(), dims->end(), values.begin(), values.end(), fits);
}

bool describes(const ops::Type& type, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (type.dtype != dtype || !describes(type.shape, tensor.shape().dims())) return false;
  if (dtype != DType::kBool && (!is_integer(dtype) || dtype == DType::kUInt64)) return true;
  const std::vector<std::int64_t> values = to_ints(tensor);
  const auto is_in_range = [&](std::int64_t value) {
    return value >= type.range.min && value <= type.range.max;
  };
  return std::all_of(values.begin(), values.end(), is_in_range) && describes(type.elements, values);
}

void read_last_bytes(const Tensor& tensor) {
  static volatile char sink = 0;
  if (tensor.byte_size() > 0) sink = static_cast<char>(tensor.bytes()[tensor.byte_size() - 1]);
  if (tensor.dtype() != DType::kString) return;
  for (const std::string_view text : tensor.data<std::string_view>()) {
    sink = text.empty() ? sink : text.back();
  }
}

}  // namespace

ops::Type vaguer_type(const Tensor& tensor, std::uint64_t which) {
  ops::Type type = ops::Type::of_constant(tensor);
  type.constant = {};
  switch (which % 5) {
    case 0: return type;
    case 1: return type.layout();
    case 2: return ops::Type(type.dtype);
    case 3:
      if (type.elements) hide_as_symbols(*type.elements);
      return type;
    default: hide_as_symbols(*type.shape); return type.rearranged(type.shape);
  }
}

void expect_well_formed(const ops::Type& type) {
  const auto is_negative = [](ops::Dim dim) { return dim.is_known() && dim.value() < 0; };
  if (type.shape && std::any_of(type.shape->begin(), type.shape->end(), is_negative)) {
    fail(ErrorCode::kInternal, "inferred a negative size for {}", type);
  }
  if (type.elements && !type.element_count().is(std::ssize(*type.elements))) {
    fail(ErrorCode::kInternal, "inferred {} elements for {}", type.elements->size(), type);
  }
  if (type.stacked) expect_well_formed(*type.stacked);
}

void expect_kept(const ops::Type& promised, const Tensor& tensor) {
  if (!describes(promised, tensor)) {
    fail(ErrorCode::kInternal, "inferred {} in [{}, {}], but gave {}", promised, promised.range.min,
         promised.range.max, ops::excerpt(tensor));
  }
  read_last_bytes(tensor);
}

}  // namespace fuseline::fuzz
