// Reductions and softmax of ragged tensors, as segment reductions of their flat values.

#include <algorithm>
#include <functional>

#include "eager/convert.h"
#include "eager/functions/selection.h"
#include "eager/ragged/parts.h"
#include "eager/registry.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/nn.h"
#include "fuseline/operators.h"

namespace fuseline::eager {
namespace {

struct Reduction {
  Value (*dense)(const Value& input, const Value& axis, bool keepdims, std::string_view name);
  SharedOp segments;
};

constinit const Reduction kSum{reduce_sum, SharedOp("UnsortedSegmentSum"_op)};
constinit const Reduction kProd{reduce_prod, SharedOp("UnsortedSegmentProd"_op)};
constinit const Reduction kMax{reduce_max, SharedOp("UnsortedSegmentMax"_op)};
constinit const Reduction kMin{reduce_min, SharedOp("UnsortedSegmentMin"_op)};

// Lays the rows that share a target over each other, so that their i-th items meet. Turns `targets`
// into those of the items, and returns the merged rows.
RowPartition overlay(const RowPartition& partition, Tensor& targets, const Size& target_count) {
  const Tensor lengths = partition.lengths();
  RowPartition merged =
      partition.uniform_length
          ? RowPartition::uniform(target_count, *partition.uniform_length)
          : RowPartition::from_lengths(
                maximum(apply(kMax.segments, lengths, targets, target_count.tensor()), 0));
  const Tensor starts = gather_rows(merged.splits, targets);
  targets = runs(starts, starts + lengths).positions;
  return merged;
}

RaggedParts reduce_axis(const Reduction& reduction, const RaggedParts& input, int axis) {
  const int levels = input.ragged_rank();
  if (levels == 0 || axis > levels) {
    return input.around(levels, {.flat = reduction.dense(input.flat, axis - levels, false, {})});
  }
  if (axis == 0) {
    RaggedParts one_row = reduce_axis(reduction, input.expanded(0), 1);
    return one_row.inner(1);
  }
  const RowPartition& reduced = input.partitions[axis - 1];
  Tensor targets = reduced.row_ids();
  Size count = reduced.rows;
  RaggedParts merged{.splits_dtype = input.splits_dtype};
  for (int level = axis; level < levels; ++level) {
    merged.partitions.push_back(overlay(input.partitions[level], targets, count));
    count = merged.partitions.back().items;
  }
  merged.flat = apply(reduction.segments, input.flat, targets, count.tensor());
  return input.around(axis - 1, std::move(merged));
}

Value reduce(const Reduction& reduction, const RaggedTensor& input, const Value& axis,
             bool keepdims) {
  RaggedParts parts = RaggedParts::of(input);
  if (axis.is_none()) {
    const Tensor total = reduction.dense(parts.flat, {}, false, {});
    return keepdims ? reshaped(total, Sizes(parts.rank(), 1)) : total;
  }
  ops::Ints axes = to_int_list(axis);
  for (std::int64_t& each : axes) each = to_axis(each, parts.rank());
  std::sort(axes.begin(), axes.end(), std::greater());
  if (std::adjacent_find(axes.begin(), axes.end()) != axes.end()) {
    fail(ErrorCode::kBadValue, "`axis` names an axis twice");
  }
  for (const std::int64_t each : axes) {
    parts = reduce_axis(reduction, parts, static_cast<int>(each));
    if (keepdims) parts = parts.expanded(static_cast<int>(each));
  }
  return std::move(parts).to_value();
}

template <const Reduction& kReduction>
Value reduce_numbers(const RaggedTensor& input, const Value& axis, bool keepdims) {
  return reduce(kReduction, input, axis, keepdims);
}

template <const Reduction& kReduction>
Value reduce_flags(const RaggedTensor& input, const Value& axis, bool keepdims) {
  FL_CHECK(input.dtype() == DType::kBool, "expected bool, found {}", input.dtype());
  return cast(reduce(kReduction, cast(input, DType::kInt64), axis, keepdims), DType::kBool);
}

Value mean(const RaggedTensor& input, const Value& axis, bool keepdims) {
  return divide(reduce(kSum, input, axis, keepdims),
                reduce(kSum, ones_like(input), axis, keepdims));
}

Value softmax(const RaggedTensor& logits, std::optional<std::int64_t> axis) {
  const int along = to_axis(axis.value_or(-1), logits.rank());
  const int levels = logits.ragged_rank();
  if (along > levels)
    return logits.with_flat_values(nn::softmax(logits.flat_values(), along - levels));
  const Value powers = exp(subtract(logits, reduce(kMax, logits, along, true)));
  return divide(powers, reduce(kSum, powers, along, true));
}

}  // namespace

void support_ragged_reductions(Registry& registry) {
  const std::vector<TypeSignature> first_is_ragged{{{0, type_of<RaggedTensor>()}}};
  registry.support("math.reduce_sum", first_is_ragged, reduce_numbers<kSum>);
  registry.support("math.reduce_prod", first_is_ragged, reduce_numbers<kProd>);
  registry.support("math.reduce_max", first_is_ragged, reduce_numbers<kMax>);
  registry.support("math.reduce_min", first_is_ragged, reduce_numbers<kMin>);
  registry.support("math.reduce_any", first_is_ragged, reduce_flags<kSum>);
  registry.support("math.reduce_all", first_is_ragged, reduce_flags<kProd>);
  registry.support("math.reduce_mean", first_is_ragged, mean);
  registry.support("nn.softmax", first_is_ragged, softmax);
}

}  // namespace fuseline::eager
