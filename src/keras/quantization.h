#pragma once

#include <string>
#include <string_view>

#include "keras/table.h"

// Layers that `model.quantize("int8")` has changed.
namespace fuseline::keras {

// The name of a `dtype` setting's policy, such as "int8_from_float32", or "".
std::string policy_name(const Datum& dtype);
bool is_quantized(const Config& config);
// Throws kUnimplemented for any other mode than int8, and for an input quantizer of one's own.
void check_quantization(const Config& config);

// Of a Dense or an EinsumDense.
WeightSpecs kernel_weights(const Config& config, bool has_bias);
// A weight that must be int8.
Value* int8_weight(const Call& call, std::string_view name, const Ints& shape);

// The einsum of `x` and a kernel of this shape, which is quantised if the layer is, or if it
// comes with a weight "NAME_scale". Then so is `x`.
Value* times_kernel(const Call& call, const std::string& equation, Value* x, std::string_view name,
                    const Ints& shape);

}  // namespace fuseline::keras
