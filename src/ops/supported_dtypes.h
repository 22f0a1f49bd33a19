#pragma once

#include "core/visit.h"

namespace fuseline::ops {

// For an op's infer(): refuses at load what visit() over the same list would refuse in each call.
template <typename... Ts>
void expect_supported(TypeList<Ts...> /*types*/, DType dtype) {
  if (((dtype != kDTypeOf<Ts>) && ...)) refuse_unsupported(dtype);
}

}  // namespace fuseline::ops
