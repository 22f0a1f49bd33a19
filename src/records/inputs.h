#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fuseline/model.h"

// Fitting what a file holds to the inputs that a model declares.
namespace fuseline::records {

// A key may leave out its ":0". Null if there is no such input.
const TensorSpec* find_input(std::span<const TensorSpec> inputs, std::string_view key);
// The same, but throws.
const TensorSpec& input_named(std::span<const TensorSpec> inputs, std::string_view key);
// Throws if `tensors` has that input already.
void add_input(TensorMap& tensors, const TensorSpec& input, Tensor tensor);

}  // namespace fuseline::records
