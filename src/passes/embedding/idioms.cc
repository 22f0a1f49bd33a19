#include "passes/embedding/idioms.h"

#include "core/tensor_values.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::embedding {
namespace {

using ir::Node;
using ir::Operand;

bool holds_numbers(const Tensor* constant) {
  return constant != nullptr &&
         (is_numeric(constant->dtype()) || constant->dtype() == DType::kBool);
}

}  // namespace

Gathered as_gather(Operand value) {
  const Node* gather = value->made_by("GatherV2"_op);
  if (gather == nullptr || gather->operand("axis"_in)->type().single_int() != 0 ||
      gather->attrs().get<std::int64_t>("batch_dims") != 0) {
    return {};
  }
  return {gather->operand("params"_in), gather->operand("indices"_in)};
}

Operand as_vector(Operand value) {
  Operand vector = value->type().rank() == 1 ? value : Operand();
  while (value->node() != nullptr && simplify::keeps_every_element(*value->node())) {
    value = value->node()->input();
    if (value->type().rank() == 1) vector = value;
  }
  return vector;
}

Operand before_index_casts(Operand value) {
  while (const Node* cast = value->made_by("Cast"_op)) {
    if (!is_index(value->type().dtype) || !is_index(cast->input()->type().dtype)) break;
    value = cast->input();
  }
  return value;
}

Operand before_widening(Operand value) {
  const Node* cast = value->made_by("Cast"_op);
  if (cast == nullptr || value->type().dtype != DType::kFloat32) return {};
  const DType source = cast->input()->type().dtype;
  return source == DType::kFloat16 || source == DType::kBFloat16 ? cast->input() : Operand();
}

Operand as_column(Operand value, int rank) {
  const ir::Type& type = value->type();
  if (rank < 1 || type.rank() != rank) return {};
  for (int axis = 1; axis < rank; ++axis) {
    if (!type.dim(axis).is(1)) return {};
  }
  return as_vector(value);
}

Operand as_first_column(Operand value) {
  const Node* slice = value->made_by("StridedSlice"_op);
  if (slice == nullptr) return {};
  const std::optional<ops::ResolvedSlice> resolved = simplify::resolved_slice(*slice);
  if (!resolved || resolved->axes.size() != 2 || !resolved->new_axes.empty()) return {};
  const ops::AxisSlice& rows = resolved->axes[0];
  const ops::AxisSlice& columns = resolved->axes[1];
  const bool matches =
      rows.is_whole && !rows.is_dropped && columns.is_dropped && columns.begin.is(0);
  return matches ? slice->input() : Operand();
}

Operand as_true_positions(Operand value) {
  const Node* where = before_reshapes(value)->made_by("Where"_op);
  if (where == nullptr || value->type().rank() != 1) return {};
  const Operand mask = where->input();
  return mask->type().rank() == 1 && mask->type().dtype == DType::kBool ? mask : Operand();
}

Operand as_count_up_to(Operand value) {
  const Node* range = before_index_casts(value)->made_by("Range"_op);
  if (range == nullptr || as_number(range->operand("start"_in)) != 0 ||
      as_number(range->operand("delta"_in)) != 1)
    return {};
  return range->operand("limit"_in);
}

std::optional<std::int64_t> as_constant_count(Operand value) {
  const Tensor* constant = value->constant();
  if (constant == nullptr || !is_index(constant->dtype())) return std::nullopt;
  std::int64_t count = 0;
  for (const std::int64_t number : to_ints(*constant)) {
    if (number != count++) return std::nullopt;
  }
  return count;
}

bool is_last_position_in(Operand value, const ir::Value* vector) {
  const ir::Dim length = vector->type().dim(0);
  if (length.is_known()) return value->type().single_int() == length.value() - 1;
  const Node* difference = before_index_casts(value)->made_by("Sub"_op);
  return difference != nullptr && as_number(difference->operand(1)) == 1 &&
         first_size_in(difference->operand(0).value) == Size::of(length);
}

bool is_all_but_last_of(Operand value, const ir::Value* vector) {
  const Node* slice = value->made_by("Slice"_op);
  if (slice == nullptr || before_index_casts(slice->input()).value != vector ||
      as_number(slice->operand("begin"_in)) != 0) {
    return false;
  }
  const Node* count = slice->operand("size"_in)->made_by("Pack"_op);
  return count != nullptr && is_last_position_in(count->operand(0), vector);
}

bool gives_sizes(const Node& node) { return node.is_any({"Sizes"_op, "Shape"_op, "Size"_op}); }

std::optional<double> as_number(Operand value) {
  const Tensor* constant = value->constant();
  if (!holds_numbers(constant) || constant->size() != 1) return std::nullopt;
  return to_doubles(*constant)[0];
}

bool is_filled_with(Operand value, double number) {
  return simplify::uniform_value(*value.value) == number;
}

}  // namespace fuseline::passes::embedding
