#pragma once

#include "fuseline/model.h"

namespace fuseline::runtime {

// The size of the batch that `inputs` hold, by their keys in the signature. It is 1 if none tells.
std::int64_t rows_of_inputs(const Signature& signature, const TensorMap& inputs);

// An input that was given once, as the model takes it. `row` may have a first axis of size 1, or
// leave that axis out. Strings still point to its text.
Tensor repeat_context(const Signature& signature, const TensorSpec& input, const Tensor& row,
                      std::int64_t rows);

}  // namespace fuseline::runtime
