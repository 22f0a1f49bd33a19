#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "serving/connection_limits.h"
#include "serving/request_queue.h"

namespace fuseline::serving {

// docs/rest.md says how a request past each limit is refused.
struct HttpOptions {
  std::string host = "127.0.0.1";
  int port = 0;
  bool allow_cors = false;

  QueueOptions queue{.timeout = std::chrono::seconds(30)};
  ConnectionLimits connections{};
  std::int64_t max_body_bytes = 100 << 20;    // Before and after decompression.
  std::int64_t max_buffered_bytes = 1 << 30;  // Of all the bodies that have no answer yet.
  // For each 64 KiB of a request that a client sends, or of an answer that it reads.
  std::chrono::milliseconds client_timeout{30'000};
  // Between requests. Longer than load balancers keep an idle connection, so that they close first.
  std::chrono::milliseconds idle_timeout{620'000};
};

}  // namespace fuseline::serving
