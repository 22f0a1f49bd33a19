#pragma once

#include <functional>
#include <vector>

#include "eager/trace/tracing.h"
#include "fuseline/value.h"

// Branches and loops over flat lists of tensors. Each language takes its own structures apart.
namespace fuseline::eager {

// A bool scalar, from one bool or number.
Tensor to_condition(const Value& pred);

Tensors record_cond(const Tensor& condition, const std::function<Tensors()>& when_true,
                    const std::function<Tensors()>& when_false);

struct Loop {
  std::function<Value(const Tensors&)> cond;
  TensorFunction body;
  Tensors initial;
  std::vector<PartialShape> invariants;  // One for each of `initial`.
  Value maximum_iterations;
};
Tensors record_while(const Loop& loop);

}  // namespace fuseline::eager
