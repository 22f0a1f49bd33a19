#include "eager/run_op.h"

#include <memory>

#include "eager/trace/trace.h"
#include "fuseline/eager_threads.h"
#include "ops/invoke.h"

namespace fuseline::eager {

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

}  // namespace fuseline::eager
