#pragma once

#include <cstdint>

#include "core/visit.h"
#include "ops/math/cast.h"
#include "ops/supported_dtypes.h"

// The few dtypes in which the ops that rank or search compare numbers.
namespace fuseline::ops {

using OrderedTypes = TypeList<float, double, std::int64_t, std::uint64_t>;

// Each is compared as one of the OrderedTypes.
using OrderableTypes = JoinTypes<NumberTypes, TypeList<bool>>;

// The same numbers in one of the OrderedTypes.
inline Tensor as_ordered(const Context& context, const Tensor& x) {
  expect_supported(OrderableTypes{}, x.dtype());
  const bool is_wide = is_floating(x.dtype()) || x.dtype() == DType::kUInt64;
  return cast(context, x, is_wide ? widened(x.dtype()) : DType::kInt64);
}

}  // namespace fuseline::ops
