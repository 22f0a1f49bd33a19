#pragma once

#include <string>

#include "fuseline/model.h"
#include "serving/request.h"

// The answers to POSTs, appended to a response's body.
namespace fuseline::serving {

// In row format, which refuses outputs that do not share a first axis. A ragged output gives each
// row its nested list, and a sparse one is refused.
void write_predictions(std::string& out, const Signature& signature, const TensorMap& tensors,
                       std::int64_t instances);
// In columnar format, where sparse and ragged outputs go by their dense parts.
void write_outputs(std::string& out, const TensorMap& tensors);

void write_classification(std::string& out, const Classification& classification);
void write_regression(std::string& out, const Tensor& values);

}  // namespace fuseline::serving
