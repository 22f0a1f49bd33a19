#pragma once

#include <string>

#include "serving/http/message.h"

namespace fuseline::serving {

class Service;

struct RestOptions {
  std::string metrics_path{};  // Empty: no Prometheus page.
};

// TensorFlow Serving's REST API over `service`, which must outlive the handler.
HttpHandler rest_api(Service& service, RestOptions options);

}  // namespace fuseline::serving
