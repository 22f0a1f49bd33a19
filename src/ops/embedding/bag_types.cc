// What is known of a lookup at load: its type and its axis map. See bag.h.
#include <algorithm>

#include "core/tensor_values.h"
#include "ops/embedding/bag.h"
#include "ops/embedding/bag_rows.h"
#include "ops/embedding/narrow_table.h"
#include "ops/embedding/table.h"
#include "ops/index_operands.h"

namespace fuseline::ops {
namespace {

// The operands of a dense format that have an element for each entry.
std::vector<int> entry_operands(const BagOptions& options, const BagOperands& at) {
  std::vector<int> operands{at.ids};
  if (options.has_rows()) operands.push_back(at.rows);
  if (options.weighted) operands.push_back(at.weights);
  return operands;
}

std::optional<Dims> entries_shape(const OperandTypes& in, const BagOptions& options,
                                  const BagOperands& at) {
  std::optional<Dims> shape = Dims();
  for (const int operand : entry_operands(options, at)) shape = broadcast(shape, in[operand].shape);
  return shape;
}

std::optional<Dims> infer_leading_axes(const OperandTypes& in, const BagOptions& options,
                                       const BagOperands& at) {
  if (!options.is_dense()) {
    expect_index_dtype(in[at.rows].dtype, "rows");
    return infer_rows(options.rows, in[at.rows], options.has_extent() ? &in[at.extent] : nullptr);
  }
  std::optional<Dims> shape = entries_shape(in, options, at);
  if (options.rows == RowFormat::kOnePerRow) return shape;
  if (!shape || shape->empty()) return std::nullopt;
  shape->pop_back();
  return shape;
}

// A value of one operand that makes an entry add nothing.
struct NeutralEntry {
  int operand;
  double value;
};

Tensor first_row_of(const Tensor& table) {
  Shape shape = table.shape();
  shape[0] = 1;
  return table.view(0, std::move(shape));
}

std::optional<NeutralEntry> find_neutral_entry(const OperandTypes& in, const BagOptions& options,
                                               const BagOperands& at) {
  if (options.rows == RowFormat::kMasked) return {{at.rows, 0}};
  if (options.prune_ids && !options.wrap_ids) return {{at.ids, -1}};
  const Tensor& table = in[at.first_shard].constant;
  if (options.combiner != Combiner::kSum || options.empty_row != EmptyRow::kZeros ||
      options.shards > 1 || options.max_norm || !table.defined() || table.rank() == 0 ||
      table.size() == 0) {
    return std::nullopt;
  }
  const Tensor& scales = options.has_scales() ? in[at.first_shard + 1].constant : table;
  if (!scales.defined() || scales.rank() == 0 || scales.dim(0) != table.dim(0) ||
      !is_floating(scales.dtype())) {
    return std::nullopt;
  }
  if (options.weighted) {
    const bool divides = options.has_scales() && scales.dtype() == DType::kFloat32;
    const bool is_finite =
        divides ? std::ranges::all_of(scales.data<float>(), [](float x) { return x > 1e-30F; })
                : is_all_finite(scales);
    return is_finite ? std::optional(NeutralEntry{at.weights, 0}) : std::nullopt;
  }
  const std::vector<double> first_row =
      to_doubles(options.has_scales()
                     ? NarrowTable{first_row_of(table), first_row_of(scales)}.widened(Context())
                     : first_row_of(table));
  const bool pads_with_zeros = std::ranges::all_of(first_row, [](double x) { return x == 0; });
  return pads_with_zeros ? std::optional(NeutralEntry{at.ids, 0}) : std::nullopt;
}

void map_dense_bag(const OperandTypes& in, const BagOptions& options, const BagOperands& at,
                   AxisMap& map, bool broadcasts) {
  const std::optional<Dims> shape = entries_shape(in, options, at);
  const bool pools = options.rows != RowFormat::kOnePerRow;
  if (!shape || (pools && shape->empty())) return map.mix_all();
  const std::vector<int> operands = entry_operands(options, at);
  const auto rank = static_cast<int>(shape->size());
  const auto mark_all = [&](AxisMap::Label label, int axis) {
    for (const int operand : operands) {
      const int own = axis - (rank - in[operand].rank());
      if (own < 0) continue;
      map.mark(In(operand),
               {.label = label, .axis = own, .broadcasts = broadcasts || operands.size() > 1});
    }
  };
  for (int axis = 0; axis < rank - (pools ? 1 : 0); ++axis) mark_all(map.label(Out(), axis), axis);

  // Only an axis of open length is ever padded, which spares most tables from being searched.
  if (!pools || shape->back().is_known()) return;
  if (const std::optional<NeutralEntry> neutral = find_neutral_entry(in, options, at)) {
    const AxisMap::Label pooled = map.new_label();
    mark_all(pooled, rank - 1);
    map.pass_over(pooled, neutral->operand, neutral->value);
  }
}

}  // namespace

Type infer_bag(const OperandTypes& in, const BagOptions& options, const BagOperands& at) {
  expect_index_dtype(in[at.ids].dtype, "ids");
  Type result = infer_table_rows(in, at.first_shard, options, infer_leading_axes(in, options, at));
  FL_CHECK(is_floating(result.dtype), "expected a table of floats, found {}", result.dtype);
  if (options.widen) result.dtype = sum_dtype(result.dtype);
  return result;
}

void map_bag(const OperandTypes& in, const BagOptions& options, const BagOperands& at, AxisMap& map,
             bool broadcasts) {
  if (options.is_dense()) return map_dense_bag(in, options, at, map, broadcasts);
  using enum AxisMap::Form;
  const RowFormat format = options.rows;
  const AxisMap::List list = map.given_list(map.label(Out(), 0));
  map.values(list, In(at.ids));
  if (options.weighted) map.values(list, In(at.weights));
  const bool has_splits = format == RowFormat::kSplits || format == RowFormat::kTrimmedSplits;
  map.partition(list, In(at.rows),
                format == RowFormat::kLimits ? kLimits
                : has_splits                 ? kSplits
                                             : kRowIds);
  if (options.has_extent()) map.dense_shape(list, In(at.extent));

  // How many rows these give depends on which is the last with an entry.
  const bool is_trimmed = format == RowFormat::kSortedRowIds || format == RowFormat::kTrimmedSplits;
  const bool is_sparse = format == RowFormat::kSparse || format == RowFormat::kSparseFlat;
  if (is_trimmed || (is_sparse && !in[at.extent].dim(0).is(2))) map.mix_all();
}

}  // namespace fuseline::ops
