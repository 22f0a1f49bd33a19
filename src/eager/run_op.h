#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <span>

#include "core/context.h"
#include "core/denormals.h"
#include "core/thread_pool.h"
#include "ops/registry.h"

// Running one op at once, on the threads that all eager calls share.
namespace fuseline::eager {

using ops::instantiate;

// What an op needs around it.
class EagerContext {
 public:
  EagerContext();

  Context& get() { return context_; }

 private:
  FlushDenormals flush_;
  ThreadPool threads_;
  Context context_;
};

// An op whose attributes never change. It is made on first use, since ops register themselves
// during static initialisation, and is never destroyed, since threads may call it during exit.
class SharedOp {
 public:
  using MakeAttrs = ops::Attrs (*)();

  constexpr explicit SharedOp(ops::OpId op, MakeAttrs attrs = nullptr) : op_(op), attrs_(attrs) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it stands in for the instance.
  operator const ops::OpInstance&() const {
    const ops::OpInstance* instance = instance_.load(std::memory_order_acquire);
    return instance != nullptr ? *instance : make();
  }

 private:
  const ops::OpInstance& make() const;

  ops::OpId op_;
  MakeAttrs attrs_;
  mutable std::atomic<const ops::OpInstance*> instance_ = nullptr;
};

// The outputs are safe to keep. If an input is traced, the op is added to the trace instead.
void run_op(const ops::OpInstance& op, std::span<const Tensor> inputs, std::span<Tensor> outputs);

template <std::size_t kOutputs>
std::array<Tensor, kOutputs> run_op(const ops::OpInstance& op, std::span<const Tensor> inputs) {
  std::array<Tensor, kOutputs> outputs;
  run_op(op, inputs, outputs);
  return outputs;
}

// For an op with one output.
template <std::same_as<Tensor>... Inputs>
Tensor apply(const ops::OpInstance& op, Inputs... inputs) {
  const std::array<Tensor, sizeof...(inputs)> gathered{std::move(inputs)...};
  Tensor output;
  run_op(op, gathered, {&output, 1});
  return output;
}

inline Tensor int_scalar(std::int64_t value) { return Tensor::scalar<std::int64_t>(value); }
inline Tensor int_vector(std::span<const std::int64_t> values) {
  return Tensor::vector<std::int64_t>(values);
}

}  // namespace fuseline::eager
