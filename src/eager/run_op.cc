#include "eager/run_op.h"

#include <memory>

#include "core/machine_limits.h"
#include "eager/trace/trace.h"
#include "fuseline/eager_threads.h"
#include "ops/invoke.h"

namespace fuseline {
namespace {

constinit std::atomic<int> chosen_threads = 0;

}  // namespace

void set_eager_threads(int threads) {
  if (threads < 0 || threads > kMostThreads) {
    fail(ErrorCode::kBadValue, "the number of threads must be in [0, {}], found {}", kMostThreads,
         threads);
  }
  chosen_threads = threads != 0 ? threads : ThreadPool::available_threads();
}

int eager_threads() {
  int threads = chosen_threads.load(std::memory_order_relaxed);
  if (threads != 0) return threads;
  chosen_threads.compare_exchange_strong(threads, ThreadPool::available_threads());
  return chosen_threads;
}

namespace eager {

EagerContext::EagerContext() : threads_(eager_threads()), context_({.threads = &threads_}) {}

const ops::OpInstance& SharedOp::make() const {
  auto made = std::make_unique<const ops::OpInstance>(
      instantiate(op_, attrs_ != nullptr ? attrs_() : ops::Attrs()));
  const ops::OpInstance* earlier = nullptr;
  if (instance_.compare_exchange_strong(earlier, made.get())) return *made.release();
  return *earlier;
}

void run_op(const ops::OpInstance& op, std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  if (any_traced(inputs)) return record_op(op, inputs, outputs);
  EagerContext context;
  try {
    ops::invoke(op, context.get(), inputs, outputs);
  } catch (const Error& error) {
    // Eagerly, TensorFlow counts a dtype that an op lacks as a bad argument.
    if (error.code() != ErrorCode::kUnimplemented) throw;
    throw Error(ErrorCode::kInvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "the system is out of memory");
  } catch (const std::length_error&) {
    fail(ErrorCode::kResourceExhausted, "a size is too large for memory");
  }
  for (Tensor& output : outputs) {
    if (output.dtype() == DType::kString) output = Context::detach(std::move(output));
  }
}

}  // namespace eager
}  // namespace fuseline
