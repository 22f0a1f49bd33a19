#pragma once

#include "keras/files/container.h"
#include "keras/layer.h"

// Finding each layer's weights and assets in a container.
namespace fuseline::keras {

WeightSpecs weight_specs_of(const Layer& layer, const Release& release);

void bind_h5_weights(Layer& model, const Container& container, ops::WeightStore& store);
void bind_keras_weights(Layer& model, const Container& container, ops::WeightStore& store);

}  // namespace fuseline::keras
