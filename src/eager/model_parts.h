#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fuseline/model.h"
#include "fuseline/value.h"

// Converts between a signature's sparse and ragged values and their dense component tensors.
namespace fuseline::eager {

// Null unless `key` names one.
const CompositeSpec* find_composite(const std::vector<CompositeSpec>& specs, std::string_view key);

// As fit_tensor(). A traced tensor is cast only where no value could be refused.
Tensor fit_input(const Tensor& tensor, DType dtype);
// `value` in the dtype of the dense input `key`. Undefined if the model has no such input.
Tensor input_tensor(const Model& model, std::string_view key, const Value& value);

// Adds the parts of `value`. Throws kInvalidArgument if it is not what `spec` describes, or if a
// part has been given already.
void add_input_parts(const Model& model, const CompositeSpec& spec, const Value& value,
                     TensorMap& inputs);
// With the key of each composite output replaced by those of its parts.
std::vector<std::string> flat_output_keys(const Signature& signature,
                                          const std::vector<std::string>& keys);
// None unless all of its parts were computed.
Value composite_output(const CompositeSpec& spec, const TensorMap& outputs);

}  // namespace fuseline::eager
