#pragma once

#include <string>
#include <string_view>

#include "ops/weights/ready_weights.h"
#include "stored/tensors.h"

// Packed weights, which only the cache holds.
namespace fuseline::stored {

std::string encode_packed(const ops::ReadyWeights& weights, TensorWriter& tensors);
// Nothing in them is checked here: they serve only an op that asks for just that.
ops::ReadyWeights decode_packed(std::string_view message, TensorReader& tensors);

}  // namespace fuseline::stored
