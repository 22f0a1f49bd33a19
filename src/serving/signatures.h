#pragma once

#include <cstdint>
#include <string_view>

#include "serving/request.h"
#include "serving/servable.h"

// What each API asks of a signature, and makes of its outputs.
namespace fuseline::serving {

// The name that an empty one stands for.
std::string_view signature_or_default(std::string_view name);
// The same, but a model that was saved without signatures, or compiled, has a default of its own.
std::string_view signature_or_default(const Servable& servable, std::string_view name);

// The "method_name" of a signature that is made for kPredict, kClassify or kRegress.
std::string_view method_name(Api api);

// Throws unless the signature exists, can run, and suits the API.
const Runnable& choose_signature(const Servable& servable, std::string_view name, Api api,
                                 bool check_method_name);

// Throws for an input that is empty, but whose other sizes are huge.
void check_empty_inputs(const TensorMap& inputs);
// Throws for a missing input, an empty one of a huge shape, or an unknown or repeated output. The
// model checks the rest.
void check_prediction(const Model& model, const TensorMap& inputs,
                      const std::vector<std::string>& output_filter);

// For a signature that was chosen for kClassify or kRegress.
TensorMap example_inputs(const Tensor& examples);
Classification read_classification(const TensorMap& outputs, std::int64_t examples);
Tensor read_regression(const TensorMap& outputs, std::int64_t examples);

// Throws kDeadlineExceeded at the deadline, if need be from inside the run. Without a session,
// it refuses a call that would write state.
TensorMap run_signature(const Runnable& runnable, const TensorMap& inputs,
                        const CallOptions& options, Session* session = nullptr);

}  // namespace fuseline::serving
