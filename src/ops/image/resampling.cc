#include "ops/image/resampling.h"

#include <cmath>
#include <limits>
#include <span>

#include "ops/deadline_checker.h"
#include "ops/math/axis_split.h"

namespace fuseline::ops {

void Resampling::normalize() {
  const auto current = std::span(terms_).subspan(limits_.back());
  float total = 0;
  for (const Term& term : current) total += term.weight;
  const float scale = std::abs(total) < 1000 * std::numeric_limits<float>::min() ? 0 : 1 / total;
  for (Term& term : current) term.weight *= scale;
}

Tensor Resampling::apply(const Context& context, const Tensor& values, int axis) const {
  const AxisSplit split = AxisSplit::of(values.shape(), axis);
  const std::int64_t positions = std::ssize(limits_) - 1;
  Shape shape = values.shape();
  shape[axis] = positions;
  Tensor result = context.zeros(DType::kFloat32, shape);
  const float* in = values.data<float>().data();
  float* out = result.mutable_data<float>().data();
  DeadlineChecker deadline(context);
  for (std::int64_t outer = 0; outer < split.outer; ++outer, in += split.length * split.inner) {
    for (std::int64_t position = 0; position < positions; ++position, out += split.inner) {
      deadline.step((limits_[position + 1] - limits_[position]) * split.inner);
      for (std::int64_t k = limits_[position]; k < limits_[position + 1]; ++k) {
        const auto [source, weight] = terms_[k];
        for (std::int64_t i = 0; i < split.inner; ++i)
          out[i] += weight * in[source * split.inner + i];
      }
    }
  }
  return result;
}

}  // namespace fuseline::ops
