#pragma once

#include <vector>

#include "fuseline/signature.h"
#include "keras/layer.h"

namespace fuseline::keras {

// Of a model whose weights are bound, in the order in which it takes them.
std::vector<TensorSpec> inputs_of(const Layer& model, const Release& release);
// Of the models that a Merge holds, which may share some.
std::vector<TensorSpec> inputs_of_branches(const Layer& merge, const Release& release);

// Makes an input that fits the model of `given`, whose shape is not known. It may have other sizes
// than the `declared` ones, such as more steps, and as in Keras gains or loses a last axis of 1.
Value* fitted_input(const Emitter& emitter, Value* given, Ints declared);

}  // namespace fuseline::keras
