#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "fuseline/value.h"

// Branches and loops that a traced function can hold. Outside one they run like `if` and `while`.
namespace fuseline {

// Both branches must give the same structure of lists, tensors and composites, with equal dtypes.
Value cond(const Value& pred, const std::function<Value()>& true_fn,
           const std::function<Value()>& false_fn, std::string_view name = {});

struct WhileLoopOptions {
  // For each tensor among the loop variables, and among their components, in order: the shape that
  // it has in every iteration. The default is the shape that it starts with.
  std::optional<std::vector<PartialShape>> shape_invariants{};
  Value maximum_iterations{};
  std::string_view name{};
};
Value::List while_loop(const std::function<Value(const Value::List&)>& cond,
                       const std::function<Value::List(const Value::List&)>& body,
                       const Value::List& loop_vars, const WhileLoopOptions& options = {});

}  // namespace fuseline
