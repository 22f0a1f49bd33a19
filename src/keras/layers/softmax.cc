#include "keras/layers/softmax.h"

#include <numeric>

namespace fuseline::keras {

Value* log_sum_exp(const Emitter& emit, Value* x, const Ints& axes, bool keep_dims) {
  Value* largest = emit.reduce("Max"_op, x, axes, /*keep_dims=*/true);
  Value* shift = emit.select(emit.op("IsFinite"_op, {largest}), largest, emit.scalar_like(0, x));
  Value* total =
      emit.reduce("Sum"_op, emit.op("Exp"_op, {emit.sub(x, shift)}), axes, /*keep_dims=*/true);
  Value* y = emit.add(emit.op("Log"_op, {total}), shift);
  return keep_dims || axes.empty() ? y : emit.op("Squeeze"_op, {y}, {{"squeeze_dims", axes}});
}

Value* softmax(const Emitter& emit, Value* x, const Ints& axes) {
  if (axes.size() != 1) {
    return emit.op("Exp"_op, {emit.sub(x, log_sum_exp(emit, x, axes, /*keep_dims=*/true))});
  }
  const int rank = rank_of(x);
  const int axis = axis_in(axes[0], rank);
  if (axis == rank - 1) return emit.op("Softmax"_op, {x});
  Ints swap(rank);
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[axis], swap.back());
  return emit.transpose(emit.op("Softmax"_op, {emit.transpose(x, swap)}), swap);
}

Hiding softmax_hiding(const Release& release) {
  return release.at_least(3, 10) ? Hiding::kClear : Hiding::kPenalty;
}

Value* masked_softmax(const Emitter& emit, Value* x, const Ints& axes, Value* mask, Hiding hiding) {
  constexpr double kPenalty = -1e9;
  constexpr double kFill = -0.7 * 3.38953e38;
  if (mask == nullptr) return softmax(emit, x, axes);
  if (hiding == Hiding::kPenalty) {
    Value* hidden = emit.sub(emit.scalar_like(1, x), emit.cast(mask, dtype_of(x)));
    return softmax(emit, emit.add(x, emit.mul(hidden, kPenalty)), axes);
  }
  Value* kept = emit.cast(mask, DType::kBool);
  Value* fill = emit.scalar_like(hiding == Hiding::kFill ? kFill : kPenalty, x);
  Value* weights = softmax(emit, emit.select(kept, x, fill), axes);
  return hiding == Hiding::kFill ? weights : emit.select(kept, weights, emit.scalar_like(0, x));
}

}  // namespace fuseline::keras
