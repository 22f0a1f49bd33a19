#pragma once

#include "fuseline/model.h"

namespace fuseline::eager {

// Model::run() inside a trace: adds the model's graph, as its front end gives it.
TensorMap record_model_call(const Model& model, const TensorMap& inputs, const RunOptions& options);

}  // namespace fuseline::eager
