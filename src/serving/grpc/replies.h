#pragma once

#include <string>
#include <string_view>

#include "serving/request.h"
#include "serving/servable.h"

// The replies of TensorFlow Serving's gRPC API that hold a model's answers, written in place.
namespace fuseline::serving {

// Without `as_content`, elements go in the typed fields, such as float_val.
std::string predict_reply(const Endpoint& endpoint, const TensorMap& outputs, bool as_content);

// A ClassificationResult and a RegressionResult.
std::string classification_result(const Classification& classification);
std::string regression_result(const Tensor& values);
// A ClassificationResponse or a RegressionResponse, around one of those.
std::string example_reply(const Endpoint& endpoint, std::string_view result);
// Appends one of those to a MultiInferenceResponse.
void add_inference_result(std::string& reply, const Endpoint& endpoint, Api api,
                          std::string_view result);

// A TensorProto with its elements in the typed fields.
std::string tensor_message(const Tensor& tensor);

// An error's text as clients can take it: UTF-8, and not too long for a header.
std::string error_text(std::string_view message);

}  // namespace fuseline::serving
