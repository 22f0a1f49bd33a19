#pragma once

#include <cstdint>

#include "serving/grpc/server.h"

namespace fuseline::serving {

class ModelManager;
class Service;

struct GrpcApiOptions {
  bool allow_reload = false;
  bool reply_with_tensor_content = false;
  std::int64_t most_tensor_bytes = 0;  // Of one request, with its tensors expanded.
};

// TensorFlow Serving's PredictionService and ModelService, and gRPC's health service. `service` and
// `models` must outlive the result.
GrpcMethods grpc_api(const Service& service, ModelManager& models, const GrpcApiOptions& options);

}  // namespace fuseline::serving
