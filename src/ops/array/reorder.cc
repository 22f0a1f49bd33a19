// Ops that reorder or repeat a tensor's elements along its axes.

#include <algorithm>

#include "core/tensor_values.h"
#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/invoke.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// Whether it holds each of 0, 1, ... once. Entries that count from the end are rewritten.
bool normalize_permutation(Shape& order) {
  for (int i = 0; i < order.rank(); ++i) {
    if (order[i] < 0) order[i] += order.rank();
    if (order[i] < 0 || order[i] >= order.rank()) return false;
    if (std::count(order.begin(), order.begin() + i, order[i]) > 0) return false;
  }
  return true;
}

void map_permutation(const OperandTypes& in, AxisMap& map) {
  const std::optional<Ints> known = in[1].ints();
  if (!known || known->size() > kMostAxes) return;
  Shape order(*known);
  if (!normalize_permutation(order)) return;
  for (int axis = 0; axis < order.rank(); ++axis) {
    map.keep(In(0), static_cast<int>(order[axis]), Out(), axis);
  }
}

class Transpose : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    std::optional<Dims> dims;
    if (in[0].shape) dims = Dims(in[0].rank());
    if (const std::optional<Ints> known = in[1].ints(); known && known->size() <= kMostAxes) {
      Shape order(*known);
      if ((!dims || in[0].rank() == order.rank()) && normalize_permutation(order)) {
        dims = Dims();
        for (const std::int64_t axis : order) dims->push_back(in[0].dim(static_cast<int>(axis)));
      }
    }
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(dims)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.copy(0);
    map_permutation(in, map);
  }

  void run(Call& call) const override {
    Shape order = per_axis_ints(call[1], call[0].rank(), "perm");
    FL_CHECK(normalize_permutation(order), "perm must name each axis once, but is {}", call[1]);
    call.output() = transposed(call.context(), call[0], order);
  }
};

class ConjugateTranspose final : public Transpose {
 public:
  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    is_complex(in[0].dtype) ? map_permutation(in, map) : Transpose::map_axes(in, map);
  }

  void run(Call& call) const override {
    Transpose::run(call);
    if (!is_complex(call.output().dtype())) return;
    call.output() = invoke("Conj"_op, call.context(), {call.output()})[0];
  }
};

class InvertPermutation : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type result = Type::vector(in[0].dtype, in[0].dim(0));
    result.range = positions_in(in[0].dim(0));
    return only(result);
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_rank(call[0], 1, "x");
    const Ints order = to_ints(call[0]);
    const std::int64_t count = call[0].size();
    Ints inverse(count, -1);
    for (std::int64_t i = 0; i < count; ++i) {
      FL_CHECK(order[i] >= 0 && order[i] < count, "{} is outside [0, {})", order[i], count);
      FL_CHECK(inverse[order[i]] < 0, "{} appears twice in the permutation", order[i]);
      inverse[order[i]] = i;
    }
    call.output() = index_vector(call.context(), call[0].dtype(), inverse);
  }
};

class Tile : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    std::optional<Dims> dims = in[1].spelled_shape();
    if (in[0].shape && (!dims || std::ssize(*dims) != in[0].rank())) dims = Dims(in[0].rank());
    for (int axis = 0; dims && axis < std::ssize(*dims); ++axis) {
      (*dims)[axis] = as_size((*dims)[axis] * in[0].dim(axis));
    }
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(dims)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.copy(0);
    if (!in[0].shape) return;
    const Dims multiples = in[1].elements.value_or(Dims(in[0].rank()));
    for (int axis = 0; axis < std::ssize(multiples); ++axis) {
      map.read_size(1, axis, map.tile(axis, multiples[axis]));
    }
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    call.output() = tiled(call.context(), input, per_axis_ints(call[1], input.rank(), "multiples"));
  }
};

class BroadcastTo : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(in[1].spelled_shape())));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    map.spell_shape(1);
    map.broadcast(In(0), Out());
    map.copy(0);
  }

  void run(Call& call) const override {
    call.output() = broadcast_to(call.context(), call[0], spelled_shape(call[1], "shape"));
  }
};

enum class ReversedAxes : std::uint8_t { kListed, kFlagged };

class Reverse : public Op {
 public:
  explicit Reverse(ReversedAxes spelling) : spelling_(spelling) {}

  Types infer(const OperandTypes& in) const override {
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(in[0].shape)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.copy(0);
    if (!in[1].constant.defined()) return;
    const Shape reversed = axes(in[1].constant, in[0].rank());
    map.keep_all_but(In(0), Out(), Ints(reversed.begin(), reversed.end()));
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    if (input.rank() == 0 || input.size() == 0) {
      call.output() = input;
      return;
    }
    StridedView view = StridedView::of(input.shape());
    for (const std::int64_t named : axes(call[1], input.rank())) {
      const int axis = checked_axis(named, input.rank());
      FL_CHECK(view.strides[axis] > 0, "axis {} is named twice", axis);
      view.narrow(axis, input.dim(axis) - 1, input.dim(axis), -1);
    }
    call.output() = read_view(call.context(), input, view, input.shape());
  }

 private:
  Shape axes(const Tensor& operand, int rank) const {
    expect_rank(operand, 1, "axis");
    if (spelling_ == ReversedAxes::kListed) return per_axis_ints(operand, "axis");
    expect_shape(operand, {rank}, "dims");
    Shape flagged;
    for (int axis = 0; axis < rank; ++axis) {
      if (operand.data<bool>()[axis]) flagged.push_back(axis);
    }
    return flagged;
  }

  ReversedAxes spelling_;
};

class ReverseSequence : public Op {
 public:
  explicit ReverseSequence(AttrReader& attrs)
      : time_axis_(attrs.get<std::int64_t>("seq_dim")),
        batch_axis_(attrs.get<std::int64_t>("batch_dim", 0)) {
    FL_CHECK(time_axis_ >= 0 && batch_axis_ >= 0 && time_axis_ != batch_axis_,
             "seq_dim and batch_dim must be two axes counted from 0, but are {} and {}", time_axis_,
             batch_axis_);
  }

  Types infer(const OperandTypes& in) const override { return only(in[0].rearranged(in[0].shape)); }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.copy(0);
    map.keep_all_but(In(0), Out(), Ints{time_axis_});
    map.keep(In(1), 0, Out(), checked_axis(batch_axis_, in[0].rank()));
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const int time_axis = checked_axis(time_axis_, input.rank());
    const int batch_axis = checked_axis(batch_axis_, input.rank());
    const std::int64_t steps = input.dim(time_axis);
    expect_shape(call[1], {input.dim(batch_axis)}, "seq_lengths");
    const Tensor given = as_int64(call[1]);
    const std::span<const std::int64_t> lengths = given.data<std::int64_t>();
    for (const std::int64_t length : lengths) {
      FL_CHECK(length >= 0 && length <= steps, "sequence length {} is outside [0, {}]", length,
               steps);
    }

    Tensor& result = call.allocate(0, input.dtype(), input.shape());
    if (result.size() == 0) return;
    // A run is what lies behind both axes. Each sequence of runs starts at a step 0.
    const Shape strides = StridedView::of(input.shape()).strides;
    const std::int64_t item_bytes = element_bytes(input);
    const std::int64_t run = strides[std::max(time_axis, batch_axis)];
    const std::int64_t step = strides[time_axis];
    const std::int64_t step_bytes = step * item_bytes;
    for (std::int64_t block = 0; block < input.size(); block += step * steps) {
      for (std::int64_t start = block; start < block + step; start += run) {
        const std::int64_t length = lengths[start / strides[batch_axis] % std::ssize(lengths)];
        const std::byte* from = input.bytes() + start * item_bytes;
        std::byte* to = result.mutable_bytes() + start * item_bytes;
        if (length > 0) {
          copy_runs(from + (length - 1) * step_bytes, -step_bytes, to, step_bytes, length,
                    run * item_bytes);
        }
        copy_runs(from + length * step_bytes, step_bytes, to + length * step_bytes, step_bytes,
                  steps - length, run * item_bytes);
      }
    }
  }

 private:
  std::int64_t time_axis_;
  std::int64_t batch_axis_;
};

class Roll : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return trace_elements(*this, in, 0, 1, only(in[0].rearranged(in[0].shape)));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.copy(0);
    map.keep_all_but(In(0), Out(), in[2].ints());
  }

  void run(Call& call) const override {
    expect_min_rank(call[0], 1, "input");
    FL_CHECK(call[1].rank() <= 1, "shift must be a scalar or a vector, but has shape {}",
             call[1].shape());
    expect_shape(call[2], call[1].shape(), "axis");
    const Shape shifts = per_axis_ints(call[1], "shift");
    const Shape axes = per_axis_ints(call[2], "axis");
    Tensor result = call[0];
    for (int i = 0; i < axes.rank(); ++i) {
      call.context().check_deadline();
      result = rolled(call.context(), result, checked_axis(axes[i], result.rank()), shifts[i]);
    }
    call.output() = std::move(result);
  }

 private:
  static Tensor rolled(const Context& context, const Tensor& input, int axis, std::int64_t shift) {
    if (input.size() == 0) return input;
    const std::int64_t size = input.dim(axis);
    const std::int64_t rows = input.shape().element_count(0, axis);
    const std::int64_t row_bytes = input.size() / rows * element_bytes(input);
    const std::int64_t wrapped = (shift % size + size) % size * (row_bytes / size);
    const std::int64_t kept = row_bytes - wrapped;
    Tensor result = context.allocate(input.dtype(), input.shape());
    copy_runs(input.bytes(), row_bytes, result.mutable_bytes() + wrapped, row_bytes, rows, kept);
    copy_runs(input.bytes() + kept, row_bytes, result.mutable_bytes(), row_bytes, rows, wrapped);
    return result;
  }
};

const OpFamily kReorderFamily{
    "array",
    {
        define<Transpose>("Transpose"_op, {.operands = {"x", {"perm", Needs::kOnePerAxis}}}),
        define<ConjugateTranspose>("ConjugateTranspose"_op,
                                   {.operands = {"x", {"perm", Needs::kOnePerAxis}}}),
        define<InvertPermutation>("InvertPermutation"_op, {.operands = {"x"}}),
        define<Tile>("Tile"_op, {.operands = {"input", {"multiples", Needs::kOnePerAxis}}}),
        define<BroadcastTo>("BroadcastTo"_op,
                            {.operands = {"input", {"shape", Needs::kAtMostVector}}}),
        define<Reverse, ReversedAxes::kListed>("ReverseV2"_op,
                                               {.operands = {"tensor", {"axis", Needs::kVector}}}),
        define<Reverse, ReversedAxes::kFlagged>("Reverse"_op, {.operands = {"tensor", "dims"}}),
        define<ReverseSequence>("ReverseSequence"_op, {.operands = {"input", "seq_lengths"}}),
        define<Roll>("Roll"_op, {.operands = {"input", "shift", "axis"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
