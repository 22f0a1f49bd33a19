#pragma once

#include "serving/rest/json_body.h"
#include "serving/rest/predict_context.h"
#include "serving/servable.h"

namespace fuseline::serving {

struct PredictInputs {
  TensorMap tensors;
  std::int64_t instances = 0;  // None in columnar format.
};

// The inputs of a request in row format: "instances", stacked on a new first axis. For a signature
// that takes tf.Examples, an instance may also be an object of features. The inputs in
// `context` are not expected.
PredictInputs read_instances(simdjson::ondemand::value instances, const Endpoint& endpoint,
                             const PredictContext& context);

// The inputs of a request in columnar format.
PredictInputs read_columns(simdjson::ondemand::value columns, const Endpoint& endpoint,
                           const TensorMap& context);

}  // namespace fuseline::serving
