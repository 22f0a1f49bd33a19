#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "fuseline/type_spec.h"
#include "fuseline/value.h"

// Branches and loops that a traced function can hold. Outside one they run like `if` and `while`.
// Their values are tensors, composite tensors, TensorArrays, and lists of those.
namespace fuseline {

// If `pred` is traced, both branches must give the same structure, dtypes and ranks.
Value cond(const Value& pred, const std::function<Value()>& true_fn,
           const std::function<Value()>& false_fn, std::string_view name = {});

struct WhileLoopOptions {
  // A spec for each dense or composite tensor among the loop variables, in order. In a traced
  // function, it must fit that in every step. The default is the spec that it starts with.
  std::optional<std::vector<TypeSpec>> shape_invariants{};
  Value maximum_iterations{};
  std::string_view name{};
};
Value::List while_loop(const std::function<Value(const Value::List&)>& cond,
                       const std::function<Value::List(const Value::List&)>& body,
                       const Value::List& loop_vars, const WhileLoopOptions& options = {});

}  // namespace fuseline
