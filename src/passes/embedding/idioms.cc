#include "passes/embedding/idioms.h"

#include "core/tensor_values.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/uniform.h"

namespace fuseline::passes::embedding {
namespace {

using ir::Node;
using ir::Operand;

}  // namespace

Operand as_vector(Operand value) {
  Operand vector = value->type().rank() == 1 ? value : Operand();
  while (value->node() != nullptr && simplify::keeps_every_element(*value->node())) {
    value = value->node()->input();
    if (value->type().rank() == 1) vector = value;
  }
  return vector;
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

bool is_filled_with(Operand value, double number) {
  return simplify::uniform_value(*value.value) == number;
}

}  // namespace fuseline::passes::embedding
