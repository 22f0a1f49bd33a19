#pragma once

#include <optional>
#include <string>

#include "records/rows/schema.h"
#include "serving/rest/json_body.h"
#include "serving/servable.h"

namespace fuseline::serving {

// The "context" of a Predict request, which is written like one instance.
struct PredictContext {
  TensorMap inputs;
  std::string features;  // For a signature that takes tf.Examples: its other keys, serialized.
  // With features: the model's, of which the context and an instance may each lack any.
  std::optional<records::Schema> schema;
  // For a signature that takes lists: it is the context of one, whose documents are the instances.
  bool is_query = false;
};

PredictContext read_context(simdjson::ondemand::value context, const Endpoint& endpoint);

// Puts the context's features in front of each Example, whose own then take their place. A query's
// go into one list with the Examples.
void add_context_features(const PredictContext& context, const Endpoint& endpoint,
                          TensorMap& inputs);

}  // namespace fuseline::serving
