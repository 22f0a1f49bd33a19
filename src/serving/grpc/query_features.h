#pragma once

#include "serving/servable.h"

namespace fuseline::serving {

// For a model whose records hold lists, a request may give one record's features as tensors. This
// takes them out of its inputs and its context, and puts the record in their place.
void serialize_features(const Runnable& runnable, TensorMap& inputs, TensorMap& context);

}  // namespace fuseline::serving
