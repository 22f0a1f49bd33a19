// Operations that rearrange, join, split and make tensors.
#include <absl/strings/ascii.h>

#include <algorithm>

#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/layers/promotion.h"
#include "keras/operations/operation.h"

namespace fuseline::keras {
namespace {

Outputs outputs_of(const ir::Node& node) { return {node.outputs().begin(), node.outputs().end()}; }

Outputs shape_of(const Call& call) {
  return {call.op("Shape"_op, {subject(call)},
                  {{"out_type", dtype_option(call, "out_type", DType::kInt32)}})};
}

template <FixedString kOp>
Outputs with_sizes(const Call& call) {
  const Datum& sizes = option(call, {"shape", "newshape", "new_shape"});
  return {call.op(ir::OpId::of<kOp>(), {subject(call), size_vector(call, sizes)})};
}

Outputs ravel(const Call& call) { return {call.reshape(subject(call), {-1})}; }

Outputs expand_dims(const Call& call) {
  Value* x = subject(call);
  Ints axes = option(call, {"axis", "dim"}).integers();
  for (std::int64_t& axis : axes) axis = axis_in(axis, rank_of(x) + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) x = call.expand_dims(x, axis);
  return {x};
}

Outputs squeeze(const Call& call) {
  Value* x = subject(call);
  const Datum& given = option(call, {"axis", "squeeze_dims"});
  Ints axes = given.is_none() ? Ints() : given.integers();
  // With no axes it would also drop a batch of one row, and then the rank would not be known.
  for (int axis = 0; given.is_none() && axis < rank_of(x); ++axis) {
    if (size_or_unknown(x, axis) == 1) axes.push_back(axis);
  }
  return {axes.empty() ? x : call.op("Squeeze"_op, {x}, {{"squeeze_dims", axes}})};
}

Outputs transpose(const Call& call) {
  Value* x = subject(call);
  ignore_option(call, "conjugate");  // No number here is complex.
  const Datum& given = option(call, {"perm", "axes"});
  Ints order = given.is_none() ? axis_range(0, rank_of(x)) : given.integers();
  if (given.is_none()) std::ranges::reverse(order);
  for (std::int64_t& axis : order) axis = axis_in(axis, rank_of(x));
  return {call.transpose(x, order)};
}

Outputs swap_axes(const Call& call) {
  Value* x = subject(call);
  Ints order = axis_range(0, rank_of(x));
  std::swap(order[axis_in(integer_option(call, {"axis1"}, -2), rank_of(x))],
            order[axis_in(integer_option(call, {"axis2"}, -1), rank_of(x))]);
  return {call.transpose(x, order)};
}

Outputs moveaxis(const Call& call) {
  Value* x = subject(call);
  return {move_axis(call, x, axis_in(option(call, {"source"}).integer(), rank_of(x)),
                    axis_in(option(call, {"destination"}).integer(), rank_of(x)))};
}

Outputs flip(const Call& call) {
  Value* x = subject(call);
  return {call.op("ReverseV2"_op, {x, call.int_vector(reduced_axes(call, x))})};
}

Outputs roll(const Call& call) {
  return {call.op("Roll"_op, {subject(call), size_vector(call, option(call, {"shift"})),
                              size_vector(call, option(call, {"axis"}))})};
}

Outputs concat(const Call& call) {
  return {call.concat(listed_subjects(call), option(call, {"axis"}).integer())};
}

Outputs stack(const Call& call) {
  return {call.stack(listed_subjects(call), integer_option(call, {"axis"}, 0))};
}

Outputs unstack(const Call& call) {
  Value* x = subject(call);
  const int axis = axis_in(integer_option(call, {"axis"}, 0), rank_of(x));
  const Datum& count = option(call, {"num"});
  return outputs_of(call.node(
      "Unpack"_op, {x},
      {{"num", count.is_none() ? known_size(x, axis) : count.integer()}, {"axis", axis}}));
}

// A list is of sizes in TensorFlow, and of the places to cut in keras.ops.
Outputs split(const Call& call) {
  Value* x = subject(call);
  Value* axis = call.int_scalar(axis_in(integer_option(call, {"axis"}, 0), rank_of(x)));
  ignore_option(call, "num");
  const Datum& parts = option(call, {"num_or_size_splits", "indices_or_sections"});
  if (!parts.is_list())
    return outputs_of(call.node("Split"_op, {axis, x}, {{"num_split", parts.integer()}}));
  Value* sizes = size_vector(call, parts);
  if (is_keras_operation(call)) {
    Value* length = call.expand_dims(call.size(x, integer_option(call, {"axis"}, 0)), 0);
    sizes =
        call.sub(call.concat({sizes, length}, 0), call.concat({call.int_vector({0}), sizes}, 0));
  }
  return outputs_of(
      call.node("SplitV"_op, {x, sizes, axis}, {{"num_split", known_size(sizes, 0)}}));
}

// keras.ops puts ones in front of the shorter of the two.
Outputs tile(const Call& call) {
  Value* x = subject(call);
  Value* multiples = size_vector(call, option(call, {"multiples", "repeats"}));
  const std::int64_t count = known_size(multiples, 0);
  while (rank_of(x) < count) x = call.expand_dims(x, 0);
  if (count < rank_of(x)) {
    multiples = call.concat({call.int_vector(Ints(rank_of(x) - count, 1)), multiples}, 0);
  }
  return {call.op("Tile"_op, {x, multiples})};
}

Outputs repeat(const Call& call) {
  const auto [x, axis] = along_axis(call, subject(call));
  return {repeat_entries(call, x, axis, call.value_of(option(call, {"repeats"}), DType::kInt32))};
}

Outputs pad(const Call& call) {
  Value* x = subject(call);
  Value* amounts = call.op("BroadcastTo"_op,
                           {call.value_of(option(call, {"paddings", "pad_width"}), DType::kInt32),
                            call.int_vector({rank_of(x), 2})});
  const Datum& given_mode = option(call, {"mode"});
  const std::string mode =
      given_mode.is_none() ? "CONSTANT" : absl::AsciiStrToUpper(given_mode.text());
  const Datum& filler = parameter(call, 1, {"constant_values"});
  if (mode != "CONSTANT") return {call.op("MirrorPad"_op, {x, amounts}, {{"mode", mode}})};
  if (filler.is_none()) return {call.op("Pad"_op, {x, amounts})};
  return {call.op("PadV2"_op, {x, amounts, call.value_of(filler, dtype_of(x))})};
}

template <int kValue>
Outputs filled_like(const Call& call) {
  Value* x = subject(call);
  ignore_option(call, "optimize");
  const DType dtype = dtype_option(call, "dtype", dtype_of(x));
  return {call.op("Fill"_op, {call.op("Shape"_op, {x}), call.float_scalar(kValue, dtype)})};
}

template <int kValue>
Outputs filled(const Call& call) {
  const DType dtype = dtype_option(call, "dtype", DType::kFloat32);
  return {call.op("Fill"_op,
                  {size_vector(call, first_parameter(call)), call.float_scalar(kValue, dtype)})};
}

Outputs fill(const Call& call) {
  return {call.op("Fill"_op, {size_vector(call, first_parameter(call)),
                              call.value_of(option(call, {"value"}))})};
}

Outputs range(const Call& call) {
  const Datum& first = parameter(call, 0, {"start"});
  const Datum& limit = option(call, {"limit"});
  const Datum& step = option(call, {"delta"});
  std::vector<Value*> bounds =
      promote(call, {limit.is_none() ? Datum::of_int(0) : first, limit.is_none() ? first : limit,
                     step.is_none() ? Datum::of_int(1) : step});
  const DType dtype = dtype_option(call, "dtype", dtype_of(bounds[0]));
  for (Value*& bound : bounds) bound = call.cast(bound, dtype);
  return {call.op("Range"_op, {bounds[0], bounds[1], bounds[2]})};
}

Outputs one_hot(const Call& call) {
  Value* ids = subject(call);
  const Datum& on = option(call, {"on_value"});
  const Datum& off = option(call, {"off_value"});
  const Datum& given = on.is_none() ? off : on;
  const DType dtype = dtype_option(
      call, "dtype", given.is_none() ? DType::kFloat32 : dtype_of(call.value_of(given)));
  const auto level = [&](const Datum& value, double fallback) {
    return value.is_none() ? call.float_scalar(fallback, dtype) : call.value_of(value, dtype);
  };
  return {call.op("OneHot"_op,
                  {is_integer(dtype_of(ids)) ? ids : call.cast(ids, DType::kInt64),
                   call.value_of(option(call, {"depth", "num_classes"}), DType::kInt32),
                   level(on, 1), level(off, 0)},
                  {{"axis", integer_option(call, {"axis"}, -1)}})};
}

Outputs sequence_mask(const Call& call) {
  Value* lengths = call.cast(subject(call), DType::kInt32);
  const Datum& given = option(call, {"maxlen"});
  Value* longest =
      given.is_none()
          ? call.op("Maximum"_op, {call.reduce("Max"_op, lengths, axis_range(0, rank_of(lengths))),
                                   call.int_scalar(0)})
          : call.value_of(given, DType::kInt32);
  Value* steps = call.op("Range"_op, {call.int_scalar(0), longest, call.int_scalar(1)});
  return {call.cast(call.op("Less"_op, {steps, call.expand_dims(lengths, -1)}),
                    dtype_option(call, "dtype", DType::kBool))};
}

Outputs band_part(const Call& call) {
  return {call.op("MatrixBandPart"_op,
                  {subject(call), call.value_of(option(call, {"num_lower"}), DType::kInt32),
                   call.value_of(option(call, {"num_upper"}), DType::kInt32)})};
}

template <int kBelow, int kAbove>
Outputs triangle(const Call& call) {
  expect_unset(call, "k");
  return {call.op("MatrixBandPart"_op,
                  {subject(call), call.int_scalar(kBelow), call.int_scalar(kAbove)})};
}

}  // namespace

Family shape_operations() {
  return operation_family(
      "Shape operations",
      {{"tf.shape tf.compat.v1.shape", shape_of},
       {"tf.reshape keras.ops.Reshape", with_sizes<"Reshape">},
       {"tf.broadcast_to keras.ops.BroadcastTo", with_sizes<"BroadcastTo">},
       {"keras.ops.Ravel", ravel},
       {"tf.expand_dims tf.compat.v1.expand_dims keras.ops.ExpandDims", expand_dims},
       {"tf.squeeze tf.compat.v1.squeeze keras.ops.Squeeze", squeeze},
       {"tf.transpose tf.compat.v1.transpose keras.ops.Transpose", transpose},
       {"tf.linalg.matrix_transpose keras.ops.Swapaxes", swap_axes},
       {"keras.ops.Moveaxis", moveaxis},
       {"tf.reverse keras.ops.Flip", flip},
       {"tf.roll keras.ops.Roll", roll},
       {"tf.concat keras.ops.Concatenate", concat},
       {"tf.stack keras.ops.Stack", stack},
       {"tf.unstack keras.ops.Unstack", unstack},
       {"tf.split keras.ops.Split", split},
       {"tf.tile keras.ops.Tile", tile},
       {"tf.repeat keras.ops.Repeat", repeat},
       {"tf.pad tf.compat.v1.pad keras.ops.Pad", pad},
       {"tf.zeros_like keras.ops.ZerosLike", filled_like<0>},
       {"tf.ones_like keras.ops.OnesLike", filled_like<1>},
       {"tf.zeros", filled<0>},
       {"tf.ones", filled<1>},
       {"tf.fill", fill},
       {"tf.range", range},
       {"tf.one_hot keras.ops.OneHot", one_hot},
       {"tf.sequence_mask", sequence_mask},
       {"tf.linalg.band_part", band_part},
       {"keras.ops.Tril", triangle<-1, 0>},
       {"keras.ops.Triu", triangle<0, -1>}});
}

}  // namespace fuseline::keras
