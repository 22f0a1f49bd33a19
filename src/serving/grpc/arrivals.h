#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "serving/grpc/call.h"

namespace fuseline::serving {

// gRPC fills the calls that await it oldest first, but several threads then learn of them at once.
// This puts them back in order, so that calls which a client starts without waiting for replies
// join their session's line as gRPC delivered them. Any thread may use it.
class Arrivals {
 public:
  // So many should await beyond one for each thread. When none does, gRPC keeps a backlog, which a
  // later call can overtake.
  static constexpr int kSpareCalls = 128;

  Arrivals(grpc::AsyncGenericService& service, SessionLines* lines)
      : service_(service), lines_(lines) {}

  void await(GrpcCall& call);
  // For each kArrived, once the call's session is known. It returns the calls that have joined a
  // line as a result. A call that continues no session is never among them, and need not wait.
  std::vector<GrpcCall*> note(GrpcCall& call);

 private:
  struct Awaited {
    GrpcCall* call;
    bool has_arrived = false;
  };

  grpc::AsyncGenericService& service_;
  SessionLines* lines_;
  std::mutex mutex_;
  std::deque<Awaited> awaited_;  // Oldest first.
};

}  // namespace fuseline::serving
