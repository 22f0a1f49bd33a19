#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "serving/grpc/options.h"
#include "serving/request.h"

namespace fuseline::serving {

// The message lasts until the method returns.
struct GrpcRequest {
  std::string_view message;
  Clock::time_point received;
  std::optional<Clock::time_point> client_deadline;
  CallOptions options;  // Its deadline is also within the server's timeout.
};

struct GrpcMethod {
  // Gives the serialized reply, or throws. It is called on many threads at once.
  std::function<std::string(const GrpcRequest&)> answer;
  bool is_quick = false;   // Never queued, so that a busy server still answers probes.
  bool is_stream = false;  // A call is any number of requests, each with its reply. Only if quick.
  // Whether it reads a call's SessionFields. If it has any, the call is not quick.
  bool takes_session = false;
};

// By path, such as "/grpc.health.v1.Health/Check".
using GrpcMethods = std::map<std::string, GrpcMethod, std::less<>>;

// gRPC methods over plain bytes, which needs no generated code. The thread that reads a
// request also answers it, unless it has to queue.
class GrpcServer {
 public:
  // Listens and answers at once, on threads of its own. Throws if it cannot have the port.
  GrpcServer(const GrpcOptions& options, GrpcMethods methods);
  // Cancels the calls that are left, and waits for the methods that are running.
  ~GrpcServer();

  // Stops listening, and tells clients to go elsewhere. It returns when no call is left, or with
  // false at the deadline.
  bool drain(Clock::time_point deadline);

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace fuseline::serving
