#pragma once

#include "keras/table.h"

// The preprocessing layers that take numbers.
namespace fuseline::keras {

Outputs category_encoding(const Call& call);
WeightSpecs discretization_weights(const Config& config, const Release& release);
Outputs discretization(const Call& call);
WeightSpecs normalization_weights(const Config& config, const Release& release);
Outputs normalization(const Call& call);
Outputs rescaling(const Call& call);

}  // namespace fuseline::keras
