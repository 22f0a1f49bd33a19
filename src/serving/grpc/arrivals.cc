#include "serving/grpc/arrivals.h"

#include <algorithm>

#include "serving/sessions/lines.h"

namespace fuseline::serving {

void Arrivals::await(GrpcCall& call) {
  const std::lock_guard lock(mutex_);
  awaited_.push_back({&call});
  call.await_arrival(service_);
}

std::vector<GrpcCall*> Arrivals::note(GrpcCall& call) {
  std::vector<GrpcCall*> joined;
  const std::lock_guard lock(mutex_);
  const auto own = std::ranges::find(awaited_, &call, &Awaited::call);
  if (call.session.continues()) {
    own->has_arrived = true;
  } else {
    awaited_.erase(own);
  }
  for (; !awaited_.empty() && awaited_.front().has_arrived; awaited_.pop_front()) {
    lines_->join(*joined.emplace_back(awaited_.front().call));
  }
  return joined;
}

}  // namespace fuseline::serving
