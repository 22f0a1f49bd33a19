#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "serving/config/config.h"
#include "serving/metrics.h"
#include "serving/request.h"
#include "serving/servable.h"

namespace fuseline::serving {

// Batches concurrent calls of one signature into one run. It has no threads: a batch runs on the
// thread of one of its callers.
class Batcher {
 public:
  Batcher(const BatchingOptions& options, Metrics& metrics);
  ~Batcher();

  // Gives, or throws, what run_signature() would. A call that cannot be batched runs at once.
  TensorMap run(const Endpoint& endpoint, const TensorMap& inputs, const CallOptions& options);

 private:
  struct Batch;
  struct Part;

  std::shared_ptr<Batch> enqueue(const Endpoint& endpoint, Part& part);
  void await(const std::shared_ptr<Batch>& batch, Part& part, std::unique_lock<std::mutex>& lock);
  void run_joined(const Batch& batch);

  const BatchingOptions options_;
  Metrics& metrics_;

  std::mutex mutex_;
  std::list<std::shared_ptr<Batch>> waiting_;  // Oldest first.
  std::int64_t running_ = 0;
};

}  // namespace fuseline::serving
