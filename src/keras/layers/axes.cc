#include "keras/layers/axes.h"

#include <algorithm>

#include "core/check.h"

namespace fuseline::keras {

Ints axis_range(int first, int last) {
  Ints axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Value* move_axis(const Emitter& emit, Value* x, int from, int to) {
  from = axis_in(from, rank_of(x));
  to = axis_in(to, rank_of(x));
  if (from == to) return x;
  Ints order = axis_range(0, rank_of(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return emit.transpose(x, order);
}

Value* repeat_entries(const Emitter& emit, Value* x, int axis, Value* times) {
  if (rank_of(times) != 0)
    fail(ErrorCode::kUnimplemented, "a count for each entry is not supported");
  if (times->type().single_int() == 1) return x;
  std::vector<Value*> multiples(rank_of(x) + 1, emit.int_scalar(1));
  multiples[axis + 1] = times;
  Value* tiled = emit.op("Tile"_op, {emit.expand_dims(x, axis + 1), emit.stack(multiples)});
  std::vector<Value*> sizes = emit.sizes(x);
  sizes[axis] = emit.mul(sizes[axis], times);
  return emit.reshape_to(tiled, sizes);
}

Value* pad_axes(const Emitter& emit, Value* x, int first_axis, const Ints& amounts) {
  Ints paddings(2 * rank_of(x), 0);
  std::ranges::copy(amounts, paddings.begin() + 2 * first_axis);
  return emit.op("Pad"_op,
                 {x, emit.constant(Tensor::from<std::int64_t>(paddings, {rank_of(x), 2}))});
}

Value* l2_normalize(const Emitter& emit, Value* x, const Ints& axes, double least_norm) {
  Value* squares = emit.reduce("Sum"_op, emit.op("Square"_op, {x}), axes, /*keep_dims=*/true);
  Value* bounded = emit.op("Maximum"_op, {squares, emit.scalar_like(least_norm * least_norm, x)});
  return emit.mul(x, emit.op("Rsqrt"_op, {bounded}));
}

SpatialLayout::SpatialLayout(const Config& config, const Value* x, int spatial_rank)
    : rank(spatial_rank),
      is_channels_first(config.choice("data_format", {"channels_last", "channels_first"}) ==
                        "channels_first") {
  FL_CHECK(rank_of(x) == rank + 2, "expected an input of rank {}, found {}", rank + 2, x->type());
}

Value* SpatialLayout::to_channels_last(const Emitter& emit, Value* x) const {
  return is_channels_first ? move_axis(emit, x, 1, rank + 1) : x;
}

Value* SpatialLayout::from_channels_last(const Emitter& emit, Value* x) const {
  return is_channels_first ? move_axis(emit, x, rank + 1, 1) : x;
}

}  // namespace fuseline::keras
