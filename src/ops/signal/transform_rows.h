#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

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
  ComplexPair* signal;
  ComplexPair* spectrum;
  ComplexPair* scratch;

  // The memory of `signal`, for a real one.
  RowPair* samples() const { return reinterpret_cast<RowPair*>(signal); }
};

// Calls transform(row, other_row, buffers) until each row has had its turn, on the call's threads
// and within its deadline. A last row that is left over is its own partner.
template <typename Plan, typename Transform>
void transform_rows(const Context& context, const Plan& plan, std::int64_t rows,
                    const Transform& transform) {
  const std::int64_t points = plan.points();
  const std::int64_t pairs = (rows + 1) / 2;
  const std::int64_t parts = context.threads().parts_for(pairs, nanoseconds_to_transform(points));
  const std::int64_t each = 2 * points + plan.scratch_size();
  Tensor memory = context.allocate(DType::kUInt8, {parts, each, sizeof(ComplexPair)});
  context.threads().run(parts, [&](std::int64_t part) {
    ComplexPair* const own = reinterpret_cast<ComplexPair*>(memory.mutable_bytes()) + part * each;
    const RowBuffers buffers{own, own + points, own + 2 * points};
    DeadlineChecker deadline(context);
    for (std::int64_t pair = pairs * part / parts; pair < pairs * (part + 1) / parts; ++pair) {
      deadline.step(points);
      transform(2 * pair, std::min(2 * pair + 1, rows - 1), buffers);
    }
  });
}

}  // namespace fuseline::ops
