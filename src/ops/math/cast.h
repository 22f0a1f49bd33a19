#pragma once

#include "core/context.h"

namespace fuseline::ops {

// Numbers or bools converted as by TensorFlow's Cast; shared when they have that dtype already.
Tensor cast(const Context& context, const Tensor& tensor, DType dtype);

// float32 for the 16-bit floats, and otherwise `dtype` itself.
constexpr DType widened(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? DType::kFloat32 : dtype;
}

}  // namespace fuseline::ops
