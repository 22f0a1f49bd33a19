#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fuseline/model.h"
#include "serving/grpc/submessage.h"
#include "serving/request.h"

// The requests of TensorFlow Serving's gRPC API, read where they lie: an Example goes
// to the model as the bytes that came, and is never parsed on the way. Views point into the
// message. Readers throw kInvalidArgument, or kResourceExhausted for want of room.
namespace fuseline::serving {

struct PredictRequest {
  ModelSpec spec;
  std::vector<std::string_view> inputs;  // The entries of a map of TensorProtos.
  std::vector<std::string> output_filter;
};

PredictRequest read_predict_request(std::string_view message);
// A few bytes can encode a huge tensor. Past `most_bytes` in all, this throws kResourceExhausted.
TensorMap read_inputs(const PredictRequest& request, std::int64_t most_bytes);
// Moves out those keyed "context/NAME", under NAME, unless the model has an input of the whole key.
TensorMap take_context(const Model& model, TensorMap& inputs);

struct ExampleTask {
  ModelSpec spec;
  Api api;  // kClassify or kRegress.
};

// A request to classify or regress has one task. One for multi-inference has at least one, all on
// one model, and no signature twice.
struct ExampleRequest {
  std::vector<ExampleTask> tasks;
  Submessage input;
};

ExampleRequest read_example_request(std::string_view message, Api api);
// Serialized Examples, each with the context in front.
Tensor read_examples(const ExampleRequest& request, std::int64_t most_bytes);

// These hold little but a ModelSpec, which has one reader.
ModelSpec read_metadata_request(std::string_view message);
ModelSpec read_status_request(std::string_view message);

}  // namespace fuseline::serving
