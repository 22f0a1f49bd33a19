#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "serving/config/config.h"
#include "serving/connection_limits.h"
#include "serving/request_queue.h"

namespace fuseline::serving {

// docs/serving.md says how a call past each limit is refused.
struct GrpcOptions {
  std::string host = "127.0.0.1";
  int port = 8500;            // 0: none.
  std::string socket_path{};  // Of a Unix socket.
  std::optional<TlsOptions> tls{};
  std::vector<std::string> channel_arguments{};  // Each is NAME=VALUE.

  // A client may set no deadline, and a run that never ends would then hold its thread for good.
  QueueOptions queue{.timeout = std::chrono::minutes(5)};
  ConnectionLimits connections{};
  int max_message_bytes = 100 << 20;  // Before and after decompression.
  // For a connection's handshake, for sending a request, and for taking its answer.
  std::chrono::milliseconds client_timeout{30'000};

  bool is_on() const { return port != 0 || !socket_path.empty(); }
};

// Throws if a key or certificate is malformed, or if they do not belong together.
void check_credentials(const TlsOptions& tls);

}  // namespace fuseline::serving
