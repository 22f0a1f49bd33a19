#pragma once

#include <vector>

#include "fuseline/signature.h"
#include "keras/layer.h"

namespace fuseline::keras {

// Of a model whose weights are bound, in the order in which it takes them.
std::vector<TensorSpec> inputs_of(const Layer& model, const Release& release);

}  // namespace fuseline::keras
