#pragma once

#include "fuseline/tensor.h"
#include "keras/config.h"

namespace fuseline::keras {

// Whether a kernel of Keras 1 starts with the filters and the channels. It does if the input has
// its channels first, and in the first releases for any convolution over one axis.
bool has_filters_first(const Config& config, const Tensor& kernel);

}  // namespace fuseline::keras
