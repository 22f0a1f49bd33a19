// Ops that add or remove a border, and the block moves of dilated convolutions that do so too.

#include <algorithm>

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// The sizes before and after each of `rank` axes, in turn.
Shape read_borders(const Tensor& operand, int rank, std::string_view role) {
  expect_shape(operand, {rank, 2}, role);
  Shape borders = per_axis_ints(operand, role);
  for (const std::int64_t size : borders) {
    FL_CHECK(size >= 0, "{} must not be negative, but found {}", role, size);
  }
  return borders;
}

// `borders` are for the axes from `first_axis` on. Without a `value`, they are zero.
Tensor padded(const Context& context, const Tensor& input, int first_axis, const Shape& borders,
              const Tensor* value) {
  Shape shape = input.shape();
  for (int i = 0; i < borders.rank(); ++i) {
    shape[first_axis + i / 2] = checked_sum(shape[first_axis + i / 2], borders[i]);
  }
  if (shape == input.shape()) return input;
  Tensor result =
      value != nullptr ? filled(context, shape, *value) : context.zeros(input.dtype(), shape);
  StridedView inside = StridedView::of(shape);
  for (int i = 0; i < borders.rank(); i += 2) {
    inside.narrow(first_axis + i / 2, borders[i], input.dim(first_axis + i / 2));
  }
  write_view(context, input, inside, result);
  return result;
}

std::optional<Dims> padded_dims(const Type& input, const Type& paddings) {
  const std::optional<Dims> borders = elements_or_unknown(paddings);
  if (!input.shape) return borders ? std::optional(Dims(borders->size() / 2)) : std::nullopt;
  Dims dims(input.rank());
  if (!borders || borders->size() != 2 * dims.size()) return dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    dims[axis] = as_size(input.dim(axis) + ((*borders)[2 * axis] + (*borders)[2 * axis + 1]));
  }
  return dims;
}

void keep_axes_without_border(const OperandTypes& in, AxisMap& map) {
  map.convert(0);
  const Dims borders = in[1].elements.value_or(Dims());
  for (int axis = 0; 2 * axis + 1 < std::ssize(borders); ++axis) {
    if (borders[2 * axis].is(0) && borders[2 * axis + 1].is(0)) map.keep(In(0), axis, Out(), axis);
  }
}

// PadV2 has a third operand, the border's value.
class Pad : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Type result = in[0].rearranged(padded_dims(in[0], in[1]));
    result.range = hull(result.range, in.size() > 2 ? in[2].range : IntRange{0, 0});
    return only(result);
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    keep_axes_without_border(in, map);
  }

  void run(Call& call) const override {
    const Tensor* value = call.size() > 2 ? &call[2] : nullptr;
    if (value != nullptr) {
      expect_rank(*value, 0, "constant_values");
      expect_dtype(*value, call[0].dtype(), "constant_values");
    }
    const Shape borders = read_borders(call[1], call[0].rank(), "paddings");
    call.output() = padded(call.context(), call[0], 0, borders, value);
  }
};

class MirrorPad : public Op {
 public:
  explicit MirrorPad(AttrReader& attrs) {
    const auto mode = attrs.get<std::string>("mode");
    FL_CHECK(mode == "REFLECT" || mode == "SYMMETRIC",
             "attribute mode must be REFLECT or SYMMETRIC, but is {}", mode);
    skipped_ = mode == "REFLECT" ? 1 : 0;
  }

  Types infer(const OperandTypes& in) const override {
    return only(in[0].rearranged(padded_dims(in[0], in[1])));
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    keep_axes_without_border(in, map);
    map.need_elements();
  }

  void run(Call& call) const override {
    const Shape borders = read_borders(call[1], call[0].rank(), "paddings");
    Tensor result = call[0];
    for (int axis = 0; axis < result.rank(); ++axis) {
      result = mirrored(call.context(), result, axis, borders[2 * axis], borders[2 * axis + 1]);
    }
    call.output() = std::move(result);
  }

 private:
  Tensor mirrored(const Context& context, const Tensor& input, int axis, std::int64_t before,
                  std::int64_t after) const {
    const std::int64_t size = input.dim(axis);
    FL_CHECK(std::max(before, after) <= size - skipped_,
             "paddings of {} and {} are too wide to mirror axis {}, of size {}", before, after,
             axis, size);
    Tensor result = padded(context, input, axis, {before, after}, nullptr);
    const auto mirror = [&](std::int64_t last, std::int64_t count, std::int64_t place) {
      StridedView from = StridedView::of(input.shape());
      StridedView to = StridedView::of(result.shape());
      from.narrow(axis, last, count, -1);
      to.narrow(axis, place, count);
      write_view(context, read_view(context, input, from, from.sizes), to, result);
    };
    mirror(before - 1 + skipped_, before, 0);
    mirror(size - 1 - skipped_, after, before + size);
    return result;
  }

  std::int64_t skipped_;  // Whether the edge itself is left out of its mirror image.
};

Shape read_block(const Tensor& input, const Tensor& operand) {
  expect_rank(operand, 1, "block_shape");
  Shape block = per_axis_ints(operand, "block_shape");
  expect_min_rank(input, block.rank() + 1, "input");
  for (const std::int64_t size : block) {
    FL_CHECK(size > 0, "block_shape must be positive, but is {}", block);
  }
  return block;
}

// The elements of a tensor of shape `space`, in the order that they have once blocks are batches.
StridedView batch_order(const Shape& space, const Shape& block) {
  StridedView view = StridedView::of(space);
  const Shape strides = view.strides;
  for (int i = 0; i < block.rank(); ++i) {
    view.narrow(i + 1, 0, space[i + 1] / block[i], block[i]);
  }
  for (int i = 0; i < block.rank(); ++i) {
    view.sizes.insert(i, block[i]);
    view.strides.insert(i, strides[i + 1]);
  }
  return view;
}

// Both directions keep the rank, and the sizes behind the blocked axes.
Types infer_block_move(const OperandTypes& in, bool to_batch) {
  Type result = in[0].layout();
  if (!result.shape) return only(result);
  const std::optional<Ints> block = in[1].ints();
  const std::optional<Ints> borders = in[2].ints();
  Dims& dims = *result.shape;
  if (!block || block->size() >= dims.size() ||
      std::any_of(block->begin(), block->end(), [](std::int64_t size) { return size < 1; })) {
    return only(Type::of_rank(result.dtype, result.rank()));
  }
  const auto divided = [](Dim size, std::int64_t by) {
    return size.is_known() ? Dim(size.value() / by) : exact_quotient(size, by);
  };
  for (std::size_t i = 0; i < block->size(); ++i) {
    const std::int64_t factor = (*block)[i];
    const bool is_known = borders && borders->size() == 2 * block->size();
    const Dim border = is_known ? Dim((*borders)[2 * i] + (*borders)[2 * i + 1]) : Dim();
    dims[0] = as_size(to_batch ? dims[0] * factor : divided(dims[0], factor));
    dims[i + 1] = as_size(to_batch ? divided(dims[i + 1] + border, factor)
                                   : dims[i + 1] * factor + border * -1);
  }
  return only(result);
}

// Each position in a block gets a copy of the batch.
void map_block_move(const Type& block, Place space, Place batch, AxisMap& map) {
  const Dim area = Type(block.dtype, block.spelled_shape()).element_count();
  if (area.is_known()) map.mark(batch, {.label = map.label(space, 0), .outer = area});
}

class SpaceToBatch : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return infer_block_move(in, true); }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map_block_move(in[1], In(0), Out(), map);
  }

  void run(Call& call) const override {
    const Shape block = read_block(call[0], call[1]);
    const Shape borders = read_borders(call[2], block.rank(), "paddings");
    const Tensor space = padded(call.context(), call[0], 1, borders, nullptr);
    Shape shape = space.shape();
    for (int i = 0; i < block.rank(); ++i) {
      FL_CHECK(shape[i + 1] % block[i] == 0,
               "the padded shape {} does not divide into blocks of {}", space.shape(), block);
      shape[0] = checked_product(shape[0], block[i]);
      shape[i + 1] /= block[i];
    }
    call.output() = read_view(call.context(), space, batch_order(space.shape(), block), shape);
  }
};

class BatchToSpace : public Op {
 public:
  Types infer(const OperandTypes& in) const override { return infer_block_move(in, false); }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map_block_move(in[1], Out(), In(0), map);
  }

  void run(Call& call) const override {
    const Tensor& input = call[0];
    const Shape block = read_block(input, call[1]);
    const Shape crops = read_borders(call[2], block.rank(), "crops");
    Shape shape = input.shape();
    FL_CHECK(shape[0] % block.element_count() == 0,
             "a batch of {} does not divide into blocks of {}", shape[0], block);
    shape[0] /= block.element_count();
    for (int i = 0; i < block.rank(); ++i) shape[i + 1] = checked_product(shape[i + 1], block[i]);
    Tensor space = call.context().allocate(input.dtype(), shape);
    write_view(call.context(), input, batch_order(shape, block), space);

    StridedView kept = StridedView::of(shape);
    for (int i = 0; i < block.rank(); ++i) {
      const std::int64_t count = shape[i + 1] - checked_sum(crops[2 * i], crops[2 * i + 1]);
      FL_CHECK(count >= 0, "crops {} are wider than the shape {}", crops, shape);
      kept.narrow(i + 1, crops[2 * i], count);
    }
    call.output() = read_view(call.context(), space, kept, kept.sizes);
  }
};

const OpFamily kPadFamily{
    "array",
    {
        define<Pad>("Pad"_op, {.operands = {"input", "paddings"}}),
        define<Pad>("PadV2"_op, {.operands = {"input", "paddings", "constant_values"}}),
        define<MirrorPad>("MirrorPad"_op, {.operands = {"input", "paddings"}}),
        define<SpaceToBatch>("SpaceToBatchND"_op,
                             {.operands = {"input", "block_shape", "paddings"}}),
        define<BatchToSpace>("BatchToSpaceND"_op, {.operands = {"input", "block_shape", "crops"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
