#pragma once

#include <cstdint>
#include <optional>

#include "core/complex.h"
#include "ops/deadline_checker.h"
#include "ops/op.h"
#include "ops/signal/fourier_plan.h"

// What the ops that are built on Fourier transforms share.
namespace fuseline::ops {

// An op's plan, made at load if its length is known then, and otherwise in each call.
template <typename Plan>
class PlanAhead {
 public:
  void lower(Dim points) {
    if (points.is_known() && points.value() > 0 && points.value() <= kMostPointsPlannedAtLoad) {
      plan_.emplace(points.value());
    }
  }

  // `own` keeps the plan, if the call has to make one.
  const Plan& get(std::int64_t points, std::optional<Plan>& own) const {
    return plan_ && plan_->points() == points ? *plan_ : own.emplace(points);
  }

 private:
  std::optional<Plan> plan_;
};

// Memory for one transform at a time. The first two hold as many numbers as the plan has points.
struct RowBuffers {
  Phasor* signal;
  Phasor* spectrum;
  Phasor* scratch;

  // The memory of `signal`, for a real one.
  double* samples() const { return reinterpret_cast<double*>(signal); }
};

// Calls transform(row, buffers) for each row, on the call's threads and within its deadline.
template <typename Plan, typename Transform>
void transform_rows(const Context& context, const Plan& plan, std::int64_t rows,
                    const Transform& transform) {
  const std::int64_t points = plan.points();
  const std::int64_t parts = context.threads().parts_for(rows, nanoseconds_to_transform(points));
  Tensor memory = context.allocate(DType::kComplex128, {parts, 2 * points + plan.scratch_size()});
  context.threads().run(parts, [&](std::int64_t part) {
    Phasor* const own = memory.mutable_data<Phasor>().data() + part * memory.dim(1);
    const RowBuffers buffers{own, own + points, own + 2 * points};
    DeadlineChecker deadline(context);
    for (std::int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row) {
      deadline.step(points);
      transform(row, buffers);
    }
  });
}

}  // namespace fuseline::ops
