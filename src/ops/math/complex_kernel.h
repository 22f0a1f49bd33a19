#pragma once

#include "kernels/complex_math.h"
#include "ops/math/elementwise.h"

namespace fuseline::ops {

// `function`, of one operand, with a kernel of kernels/complex_math.h as its loop for complex64.
template <void (*kKernel)(const float*, std::int64_t, float*)>
constexpr ElementFunction with_complex_kernel(ElementFunction function) {
  // A lone operand is not broadcast, so its block is dense.
  function.loops[static_cast<int>(DType::kComplex64)] = [](const kernels::Plane* operand,
                                                           const kernels::Block& out) {
    kKernel(static_cast<const float*>(operand->data), out.rows * out.columns,
            static_cast<float*>(out.data));
  };
  return function;
}

}  // namespace fuseline::ops
