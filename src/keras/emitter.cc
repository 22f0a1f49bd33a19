#include "keras/emitter.h"

#include <algorithm>

#include "core/context.h"
#include "core/tensor_values.h"
#include "ops/invoke.h"

namespace fuseline::keras {
namespace {

ir::Operands as_operands(const std::vector<Value*>& values) {
  return {values.begin(), values.end()};
}

// Nested lists of scalars, flat.
class Literal {
 public:
  explicit Literal(const Datum& datum) {
    for (const Datum* list = &datum; list->is_list(); list = list->items().data()) {
      shape_.push_back(std::ssize(list->items()));
      if (list->items().empty()) break;
    }
    add(datum, 0);
  }

  DType natural_dtype() const {
    const auto any = [&](auto test) { return std::ranges::any_of(leaves_, test); };
    if (any(&Datum::is_text)) return DType::kString;
    if (leaves_.empty() || any([](auto* leaf) { return leaf->kind() == Datum::Kind::kFloat; })) {
      return DType::kFloat32;
    }
    if (!any(&Datum::is_int)) return DType::kBool;
    const auto is_wide = [](auto* leaf) { return !std::in_range<std::int32_t>(leaf->integer()); };
    return any(is_wide) ? DType::kInt64 : DType::kInt32;
  }

  Tensor as(DType dtype) const {
    if (dtype == DType::kString) {
      return Tensor::from<std::string_view>(read<std::string_view>(&Datum::text), shape_);
    }
    if (is_floating(dtype)) return from_doubles(dtype, shape_, read<double>(&Datum::number));
    return from_ints(dtype, shape_, read<std::int64_t>(&Datum::integer));
  }

 private:
  void add(const Datum& datum, int axis) {
    if (axis == shape_.rank()) return leaves_.push_back(&datum);
    FL_CHECK(datum.is_list() && std::ssize(datum.items()) == shape_[axis],
             "expected lists of one length, but found {}", to_string(datum));
    for (const Datum& item : datum.items()) add(item, axis + 1);
  }

  template <typename T>
  std::vector<T> read(auto accessor) const {
    std::vector<T> values(leaves_.size());
    std::ranges::transform(leaves_, values.begin(), accessor);
    return values;
  }

  Shape shape_;
  std::vector<const Datum*> leaves_;
};

}  // namespace

int rank_of(const Value* x) {
  if (x->type().rank() < 0) fail(ErrorCode::kUnimplemented, "the rank of its input is not known");
  return x->type().rank();
}

int axis_in(std::int64_t axis, int rank) {
  FL_CHECK(axis >= -rank && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::int64_t size_or_unknown(const Value* x, std::int64_t axis) {
  const ir::Dim size = x->type().dim(axis_in(axis, rank_of(x)));
  return size.is_known() ? size.value() : -1;
}

std::int64_t known_size(const Value* x, std::int64_t axis) {
  const std::int64_t size = size_or_unknown(x, axis);
  FL_CHECK(size >= 0, "the size of axis {} must be known, but the input is {}", axis, x->type());
  return size;
}

Tensor computed(ir::OpId op, const std::vector<Tensor>& operands, const ir::Attrs& attrs) {
  Context context;
  return ops::invoke(op, context, operands, attrs).at(0).clone();
}

Value* Emitter::scalar_like(double value, const Value* like) const {
  FL_CHECK(is_numeric(dtype_of(like)) || dtype_of(like) == DType::kBool,
           "expected numbers, but found {}", like->type());
  return float_scalar(value, dtype_of(like));
}

Value* Emitter::value_of(const Datum& datum, std::optional<DType> dtype) const {
  if (datum.is_tensor()) return datum.tensor().value;
  const std::vector<Masked> tensors = datum.tensors();
  if (tensors.empty()) {
    const Literal literal(datum);
    if (!dtype) dtype = datum.declared_dtype();
    return constant(literal.as(dtype ? *dtype : literal.natural_dtype()));
  }
  if (!dtype) dtype = dtype_of(tensors[0].value);
  std::vector<Value*> items;
  for (const Datum& item : datum.items()) items.push_back(cast(value_of(item, dtype), *dtype));
  return stack(items);
}

Value* Emitter::cast(Value* x, DType dtype) const {
  return dtype_of(x) == dtype ? x : op("Cast"_op, {x}, {{"DstT", dtype}});
}

Value* Emitter::clip(Value* x, double least, double most) const {
  return op("Maximum"_op, {op("Minimum"_op, {x, scalar_like(most, x)}), scalar_like(least, x)});
}

Value* Emitter::select(Value* condition, Value* a, Value* b) const {
  return op("SelectV2"_op, {condition, a, b});
}

Value* Emitter::reduce(ir::OpId reduction, Value* x, const Ints& axes, bool keep_dims) const {
  Value* which = axes.size() == 1 ? int_scalar(axes[0]) : int_vector(axes);
  return op(reduction, {x, which}, {{"keep_dims", keep_dims}});
}

Value* Emitter::project(Value* x, Value* matrix) const {
  if (rank_of(x) == 1) return squeeze(project(expand_dims(x, 0), matrix), 0);
  return op(rank_of(x) == 2 ? "MatMul"_op : "BatchMatMulV2"_op, {x, matrix});
}

Value* Emitter::size(Value* x, std::int64_t axis) const {
  const std::int64_t known = size_or_unknown(x, axis);
  return known >= 0 ? int_scalar(known) : pick(op("Shape"_op, {x}), 0, axis_in(axis, rank_of(x)));
}

std::vector<Value*> Emitter::sizes(Value* x) const {
  std::vector<Value*> all(rank_of(x));
  for (int axis = 0; axis < rank_of(x); ++axis) all[axis] = size(x, axis);
  return all;
}

Value* Emitter::reshape(Value* x, const Ints& shape) const {
  return op("Reshape"_op, {x, int_vector(shape)});
}

Value* Emitter::reshape_to(Value* x, const std::vector<Value*>& sizes) const {
  return op("Reshape"_op, {x, sizes.empty() ? int_vector({}) : stack(sizes)});
}

Value* Emitter::fill(const std::vector<Value*>& sizes, Value* scalar) const {
  return sizes.empty() ? scalar : op("Fill"_op, {stack(sizes), scalar});
}

Value* Emitter::expand_dims(Value* x, std::int64_t axis) const {
  return op("ExpandDims"_op, {x, int_scalar(axis_in(axis, rank_of(x) + 1))});
}

Value* Emitter::squeeze(Value* x, std::int64_t axis) const {
  return op("Squeeze"_op, {x}, {{"squeeze_dims", Ints{axis_in(axis, rank_of(x))}}});
}

Value* Emitter::transpose(Value* x, const Ints& permutation) const {
  return op("Transpose"_op, {x, int_vector(permutation)});
}

Value* Emitter::reverse(Value* x, std::int64_t axis) const {
  return op("ReverseV2"_op, {x, int_vector({axis_in(axis, rank_of(x))})});
}

Value* Emitter::concat(const std::vector<Value*>& parts, std::int64_t axis) const {
  FL_CHECK(!parts.empty(), "expected something to concatenate, but found nothing");
  if (parts.size() == 1) return parts[0];
  ir::Operands operands = as_operands(parts);
  operands.emplace_back(int_scalar(axis_in(axis, rank_of(parts[0]))));
  return op("ConcatV2"_op, operands);
}

Value* Emitter::stack(const std::vector<Value*>& parts, std::int64_t axis) const {
  FL_CHECK(!parts.empty(), "expected something to stack, but found nothing");
  return op("Pack"_op, as_operands(parts), {{"axis", axis}});
}

std::vector<Value*> Emitter::split(Value* x, int count, std::int64_t axis) const {
  return node("Split"_op, {int_scalar(axis_in(axis, rank_of(x))), x}, {{"num_split", count}})
      .outputs();
}

Value* Emitter::pick(Value* x, std::int64_t axis, std::int64_t index) const {
  const int at = axis_in(axis, rank_of(x));
  FL_CHECK(at < 31, "a slice may have 31 axes, but the input is {}", x->type());
  Ints begin(at + 1, 0);
  Ints end = begin;
  begin[at] = index;
  end[at] = index + 1;
  const std::int64_t before = (std::int64_t{1} << at) - 1;
  return op("StridedSlice"_op, {x, int_vector(begin), int_vector(end), int_vector(Ints(at + 1, 1))},
            {{"begin_mask", before}, {"end_mask", before}, {"shrink_axis_mask", before + 1}});
}

}  // namespace fuseline::keras
