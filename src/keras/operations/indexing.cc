// Subscripts, slices and gathers.
#include "core/check.h"
#include "keras/layers/axes.h"
#include "keras/operations/operation.h"

namespace fuseline::keras {
namespace {

// The operands and masks of a StridedSlice, entry by entry.
class Subscript {
 public:
  explicit Subscript(const Call& call) : call_(call) {}

  void add(const Datum& entry) {
    constexpr std::size_t kMostEntries = 31;
    FL_CHECK(begin_.size() < kMostEntries, "expected a subscript of at most {} entries",
             kMostEntries);
    const std::int64_t bit = std::int64_t{1} << begin_.size();
    Value* begin = call_.int_scalar(0);
    Value* end = begin;
    Value* stride = call_.int_scalar(1);
    if (entry.is_none()) {
      new_axes_ |= bit;
    } else if (entry.class_name() == "__ellipsis__") {
      ellipsis_ |= bit;
    } else if (entry.is_dict()) {
      const Datum& slice = entry.class_name() == "__slice__" ? entry["config"] : entry;
      FL_CHECK(slice.is_dict() && slice.keys().size() == 3, "expected a slice, found {}",
               to_string(entry));
      if (slice["start"].is_none())
        open_begins_ |= bit;
      else
        begin = index(slice["start"]);
      if (slice["stop"].is_none())
        open_ends_ |= bit;
      else
        end = index(slice["stop"]);
      if (!slice["step"].is_none()) stride = index(slice["step"]);
    } else {
      dropped_ |= bit;
      begin = index(entry);
      end = call_.add(begin, stride);
    }
    begin_.push_back(begin);
    end_.push_back(end);
    strides_.push_back(stride);
  }

  Value* of(Value* x) const {
    if (begin_.empty()) return x;
    return call_.op("StridedSlice"_op,
                    {x, call_.stack(begin_), call_.stack(end_), call_.stack(strides_)},
                    {{"begin_mask", open_begins_},
                     {"end_mask", open_ends_},
                     {"ellipsis_mask", ellipsis_},
                     {"new_axis_mask", new_axes_},
                     {"shrink_axis_mask", dropped_}});
  }

 private:
  Value* index(const Datum& given) const {
    const Value* tensor = given.is_tensor() ? given.tensor().value : nullptr;
    if (!given.is_int() &&
        (tensor == nullptr || rank_of(tensor) != 0 || !is_integer(dtype_of(tensor)))) {
      fail(ErrorCode::kUnimplemented,
           "only integers, slices, None and ... are supported in a subscript, but it has {}",
           to_string(given));
    }
    return call_.cast(call_.value_of(given, DType::kInt32), DType::kInt32);
  }

  const Call& call_;
  std::vector<Value*> begin_;
  std::vector<Value*> end_;
  std::vector<Value*> strides_;
  std::int64_t open_begins_ = 0;
  std::int64_t open_ends_ = 0;
  std::int64_t ellipsis_ = 0;
  std::int64_t new_axes_ = 0;
  std::int64_t dropped_ = 0;
};

Outputs get_item(const Call& call) {
  const Datum& key = parameter(call, 1, {"slice_spec", "key"});
  Subscript subscript(call);
  for (const Datum& entry : key.is_list() ? key.items() : std::vector{key}) subscript.add(entry);
  return {subscript.of(subject(call))};
}

Outputs slice(const Call& call) {
  return {call.op("Slice"_op,
                  {subject(call), size_vector(call, parameter(call, 1, {"begin", "start_indices"})),
                   size_vector(call, parameter(call, 2, {"size", "shape"}))})};
}

Value* given_indices(const Call& call) { return call.value_of(parameter(call, 1, {"indices"})); }

Outputs gather(const Call& call) {
  ignore_option(call, "validate_indices");
  const std::int64_t batch_dims = integer_option(call, {"batch_dims"}, 0);
  Value* axis = call.int_scalar(integer_option(call, {"axis"}, batch_dims));
  return {call.op("GatherV2"_op, {subject(call), given_indices(call), axis},
                  {{"batch_dims", batch_dims}})};
}

Outputs gather_nd(const Call& call) {
  expect_unset(call, "batch_dims");
  expect_unset(call, "bad_indices_policy");
  return {call.op("GatherNd"_op, {subject(call), given_indices(call)})};
}

// NumPy's indices may count from the end.
Value* indices_from_start(const Call& call, Value* x, int axis) {
  Value* indices = given_indices(call);
  if (dtype_of(indices) != DType::kInt64) indices = call.cast(indices, DType::kInt32);
  Value* is_negative = call.op("Less"_op, {indices, call.scalar_like(0, indices)});
  return call.select(is_negative,
                     call.add(indices, call.cast(call.size(x, axis), dtype_of(indices))), indices);
}

Outputs take(const Call& call) {
  const auto [x, axis] = along_axis(call, subject(call));
  return {call.op("GatherV2"_op, {x, indices_from_start(call, x, axis), call.int_scalar(axis)})};
}

// The other axes are broadcast, and are the gather's batch.
Outputs take_along_axis(const Call& call) {
  const auto [x, axis] = along_axis(call, subject(call));
  const int last = rank_of(x) - 1;
  Value* indices = indices_from_start(call, x, axis);
  FL_CHECK(rank_of(indices) == rank_of(x), "expected indices of rank {}, found {}", rank_of(x),
           indices->type());
  const auto spread = [&, axis = axis](Value* own, Value* other) {
    std::vector<Value*> sizes = call.sizes(own);
    for (int i = 0; i <= last; ++i) {
      if (i != axis && size_or_unknown(own, i) == 1) sizes[i] = call.size(other, i);
    }
    return move_axis(call, call.op("BroadcastTo"_op, {own, call.stack(sizes)}), axis, last);
  };
  Value* y = call.op("GatherV2"_op, {spread(x, indices), spread(indices, x), call.int_scalar(last)},
                     {{"batch_dims", last}});
  return {move_axis(call, y, last, axis)};
}

}  // namespace

Family indexing_operations() {
  return operation_family("Indexing", {{"tf.__operators__.getitem keras.ops.GetItem", get_item},
                                       {"tf.slice keras.ops.Slice", slice},
                                       {"tf.gather tf.compat.v1.gather", gather},
                                       {"tf.gather_nd tf.compat.v1.gather_nd", gather_nd},
                                       {"keras.ops.Take", take},
                                       {"keras.ops.TakeAlongAxis", take_along_axis}});
}

}  // namespace fuseline::keras
