#pragma once

#include <cstdint>

#include "core/context.h"
#include "ops/budgeted.h"

namespace fuseline::ops {

// How one axis is resized: each new position is a weighted sum of old ones.
class Resampling {
 public:
  // Adds a term to the current position, or ends that position.
  void add(std::int64_t source, float weight) { terms_.push_back({source, weight}); }
  void end_position() { limits_.push_back(std::ssize(terms_)); }
  // Scales the current position's weights so that they add up to 1, unless they add up to nothing.
  void normalize();

  // `values` is float32, and has every position that a term names.
  Tensor apply(const Context& context, const Tensor& values, int axis) const;

 private:
  struct Term {
    std::int64_t source;
    float weight;
  };

  BudgetedVector<Term> terms_;
  BudgetedVector<std::int64_t> limits_{0};
};

}  // namespace fuseline::ops
