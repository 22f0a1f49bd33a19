#include "passes/columns/sparse_rows.h"

#include "core/tensor_values.h"
#include "graph/pattern.h"
#include "ops/parsing/record_parser.h"
#include "passes/match/indices.h"
#include "passes/match/numbers.h"
#include "passes/simplify/reshapes.h"

namespace fuseline::passes::columns {
namespace {

using namespace ir::patterns;

// Whether the elements of `value` are 0 to `rows` - 1, in any shape.
bool counts_rows(ir::Operand value, ir::Dim rows) {
  value = simplify::before_reshapes(value);
  if (const auto folded = constant_count(*value.value)) return rows.is(*folded);
  const ir::Operand limit = range_limit(*value.value);
  return limit && spells(limit, {rows});
}

// Whether `row_ids` has each of `rows` in turn, `width` times over.
bool repeats_rows(ir::Operand row_ids, ir::Dim rows, std::int64_t width) {
  row_ids = simplify::before_reshapes(row_ids);
  const ir::Node* tile = row_ids->made_by("Tile"_op);
  if (tile == nullptr) return width == 1 && counts_rows(row_ids, rows);
  return spells(tile->operand("multiples"_in), {1, width}) && tile->input()->type().dim(1).is(1) &&
         counts_rows(tile->input(), rows);
}

// Whether `indices` names every element of a [rows, width] matrix, in order.
bool covers_matrix(ir::Operand indices, ir::Dim rows, std::int64_t width) {
  if (const Tensor* constant = indices->constant()) {
    if (!rows.is_known() || constant->shape() != Shape{rows.value() * width, 2}) return false;
    const std::vector<std::int64_t> pairs = to_ints(*constant);
    for (std::int64_t i = 0; i < constant->dim(0); ++i) {
      if (pairs[2 * i] != i / width || pairs[2 * i + 1] != i % width) return false;
    }
    return true;
  }
  static const ir::Pattern pairs = maybe(
      "Cast"_op, op("Transpose"_op, {op("Pack"_op, {any("rows"), any("positions")}).with("axis", 0),
                                     ints({1, 0})}));
  const ir::Match found = match(indices, pairs);
  return found && repeats_rows(found["rows"], rows, width) &&
         repeats_positions(found["positions"], rows, width);
}

// The sparse feature whose indices these are, if its parser gives row limits.
const ops::FeatureRequest* parsed_feature(ir::Operand indices) {
  const auto* parser = dynamic_cast<const ops::RecordParser*>(indices->node()->instance().op.get());
  // Such features come first, and so do their indices.
  if (parser == nullptr || indices->index() >= parser->schema().features.size()) return nullptr;
  const ops::FeatureRequest& feature = parser->schema().features[indices->index()];
  return feature.limits_output != ops::FeatureRequest::kNone ? &feature : nullptr;
}

}  // namespace

std::optional<MaskedMatrix> as_masked_matrix(ir::Operand indices) {
  static const ir::Pattern present =
      op("Where"_op, {op("NotEqual"_op, {any("matrix"), constant("blank")})});
  const ir::Match found = match(indices, present);
  if (!found || found["matrix"]->type().rank() != 2 || found["blank"]->type().rank() != 0)
    return {};
  switch (found["matrix"]->type().dtype) {
    case DType::kString:
    case DType::kInt32:
    case DType::kInt64:
    case DType::kFloat32:
    case DType::kFloat64: return MaskedMatrix{found["matrix"], found["blank"]};
    default: return {};
  }
}

bool repeats_positions(ir::Operand positions, ir::Dim rows, std::int64_t width) {
  if (const ir::Node* tile = positions->made_by("Tile"_op)) {
    return spells(tile->operand("multiples"_in), {rows}) &&
           repeats_positions(tile->input(), 1, width);
  }
  const Tensor* constant = positions->constant();
  if (constant == nullptr || !is_integer(constant->dtype()) || !(rows * width).is(constant->size()))
    return false;
  const std::vector<std::int64_t> values = to_ints(*constant);
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values[i] != i % width) return false;
  }
  return true;
}

std::optional<SparseRows> SparseRows::of(ir::Operand indices, ir::Operand values) {
  const ir::Node* source = indices->node();
  if (source == nullptr || values->type().rank() != 1) return {};
  const ir::Node* buckets = before_exact_casts(values)->made_by("BucketIds"_op);
  SparseRows rows;
  if (const auto masked = as_masked_matrix(indices)) {
    rows.masked_ = *masked;
    rows.full_shape_ = *masked->matrix->type().shape;
  } else if (const ops::FeatureRequest* feature = parsed_feature(indices)) {
    rows.limits_ = source->output(feature->limits_output);
    rows.parsed_shape_ = source->output(feature->extra_output);
  } else if (source->is("RowCoordinates"_op)) {
    rows.limits_ = source->operand("limits"_in);
  } else if (buckets != nullptr && buckets->operand_count() == 1) {
    const ir::Type& x = buckets->input()->type();
    if (!x.dim(1).is_known() || !covers_matrix(indices, x.dim(0), x.dim(1).value())) return {};
    rows.limits_ = buckets->output(1);
    rows.full_shape_ = *x.shape;
  } else {
    return {};
  }
  return rows;
}

std::optional<SparseRows> SparseRows::of(ir::Operand indices, ir::Operand values,
                                         ir::Operand dense_shape) {
  auto rows = of(indices, values);
  return rows && rows->has_shape(dense_shape) ? rows : std::nullopt;
}

bool SparseRows::has_shape(ir::Operand dense_shape) const {
  if (const ir::Node* extent = dense_shape->made_by("RowExtent"_op))
    return extent->operand("limits"_in) == limits_;
  return dense_shape == parsed_shape_ || (!full_shape_.empty() && spells(dense_shape, full_shape_));
}

ir::Operand SparseRows::limits(const ir::Builder& builder) const {
  // Canonicalisation merges this node with the one that gives the values.
  return limits_ ? limits_
                 : builder.node("PresentValues"_op, {masked_.matrix, masked_.blank}).output(1);
}

}  // namespace fuseline::passes::columns
