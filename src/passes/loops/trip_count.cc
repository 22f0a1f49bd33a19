#include "passes/loops/trip_count.h"

#include <algorithm>

#include "core/tensor_values.h"
#include "passes/match/indices.h"

namespace fuseline::passes {
namespace {

constexpr int kDeepestBound = 8;

// Keras takes the maximum of what is often a scalar already.
ir::Operand without_trivial_max(ir::Operand scalar) {
  const ir::Node* max = scalar->made_by("Max"_op);
  return max != nullptr && max->input()->type().rank() == 0 ? max->input() : scalar;
}

// Whether `bound` passes the test, or is the maximum of something that does.
template <typename Test>
bool is_at_least(ir::Operand bound, const Test& test, int depth = 0) {
  bound = without_trivial_max(bound);
  if (test(bound.value)) return true;
  const ir::Node* maximum = bound->made_by("Maximum"_op);
  return maximum != nullptr && depth < kDeepestBound &&
         (is_at_least(maximum->operand(0), test, depth + 1) ||
          is_at_least(maximum->operand(1), test, depth + 1));
}

bool is_never_below(ir::Operand bound, const ir::Value* other) {
  return is_at_least(bound, [other](const ir::Value* part) {
    const ir::Dim a = scalar_dim(part);
    const ir::Dim b = scalar_dim(other);
    return provably_same_scalar(part, other) ||
           (a.is_known() && b.is_known() && a.value() >= b.value());
  });
}

void add_bounds(ir::Operand steps, int depth, ir::Operands& bounds) {
  steps = without_trivial_max(steps);
  if (const ir::Node* minimum = steps->made_by("Minimum"_op);
      minimum != nullptr && depth < kDeepestBound) {
    add_bounds(minimum->operand(0), depth + 1, bounds);
    add_bounds(minimum->operand(1), depth + 1, bounds);
    return;
  }
  for (const ir::Operand& bound : bounds) {
    if (is_never_below(steps, bound.value)) return;
  }
  std::erase_if(bounds, [&](ir::Operand bound) { return is_never_below(bound, steps.value); });
  bounds.push_back(steps);
}

}  // namespace

ir::Dim scalar_dim(const ir::Value* scalar) {
  const ir::Type& type = scalar->type();
  return type.rank() == 0 && type.elements ? type.elements->front() : ir::Dim();
}

bool provably_same_scalar(const ir::Value* a, const ir::Value* b) {
  return a == b || provably_equal(scalar_dim(a), scalar_dim(b));
}

bool counts_up_to(const ir::Value* indices, ir::Dim count) {
  if (const ir::Operand limit = range_limit(*indices)) {
    return provably_equal(scalar_dim(limit.value), count);
  }
  const std::optional<std::int64_t> folded = constant_count(*indices);
  return folded && indices->type().rank() == 1 && count.is(*folded);
}

ir::Operands step_bounds(const ir::Operands& steps) {
  ir::Operands bounds;
  for (const ir::Operand& bound : steps) add_bounds(bound, 0, bounds);
  return bounds;
}

bool is_at_most(const ir::Value* bound, ir::Dim rows) {
  const ir::Dim steps = scalar_dim(bound);
  return provably_equal(steps, rows) ||
         (steps.is_known() && rows.is_known() && steps.value() <= rows.value());
}

bool runs_to_end(ir::Operand steps, ir::Dim rows) {
  const ir::Operands bounds = step_bounds({steps});
  return bounds.size() == 1 && provably_equal(scalar_dim(bounds[0].value), rows);
}

bool runs_past_lengths(ir::Operand steps, ir::Dim rows, const ir::Value* lengths) {
  const auto is_longest = [lengths](const ir::Value* part) {
    if (part->type().range.min >= lengths->type().range.max) return true;
    const ir::Node* max = part->made_by("Max"_op);
    if (max == nullptr || !max->operand("reduction_indices"_in)->type().ints()) return false;
    const ir::Node* flat = max->input()->made_by("Reshape"_op);
    return max->input().value == lengths || (flat != nullptr && flat->input().value == lengths);
  };
  bool is_within_rows = false;
  for (const ir::Operand& bound : step_bounds({steps})) {
    is_within_rows |= is_at_most(bound.value, rows);
    if (!provably_equal(scalar_dim(bound.value), rows) && !is_at_least(bound, is_longest)) {
      return false;
    }
  }
  return is_within_rows;
}

}  // namespace fuseline::passes
