#pragma once

#include "kernels/abs_max.h"
#include "ops/linalg/dense.h"

// QuantizedDense(x, w, w_scales, [bias], [scale], [residual]) is a Dense whose product is that of a
// layer which Keras has quantised:
//
//   codes, x_scales = each row of x in int8, as kernels::AbsMax says
//   y = activation(codes w / (x_scales * w_scales) * scale + bias) + residual
//
// w is int8 [K, N], and the rest is float32. The attributes are the fields of AbsMax, and those of
// DenseOptions, with no addend and no mask.
namespace fuseline::ops {

inline constexpr int kFirstQuantizedTerm = 3;

// Whether all its codes are int8.
bool is_valid(const kernels::AbsMax& rule);
kernels::AbsMax read_abs_max(AttrReader& attrs);
Attrs with_abs_max(Attrs attrs, const kernels::AbsMax& rule);

}  // namespace fuseline::ops
