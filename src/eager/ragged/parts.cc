#include "eager/ragged/parts.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>

#include "eager/convert.h"
#include "eager/functions/selection.h"
#include "eager/run_op.h"
#include "fuseline/array.h"
#include "fuseline/math.h"
#include "fuseline/operators.h"

namespace fuseline::eager {
namespace {

constinit const SharedOp kMatrixToSparse("RaggedTensorToSparse"_op,
                                         [] { return ops::Attrs{{"RAGGED_RANK", 1}}; });
constinit const SharedOp kBincount("DenseBincount"_op);
constinit const SharedOp kFill("Fill"_op);

// Calls fill(first, last, row) for each row's part of a vector with a number for each item.
template <typename Fill>
Tensor numbered_items(const RowPartition& partition, const Fill& fill) {
  const std::span<const std::int64_t> bounds = partition.splits.data<std::int64_t>();
  Tensor numbers = Context().allocate(DType::kInt64, {bounds.back()});
  std::int64_t* const items = numbers.mutable_data<std::int64_t>().data();
  for (std::int64_t row = 0; row + 1 < std::ssize(bounds); ++row) {
    fill(items + bounds[row], items + bounds[row + 1], row);
  }
  return numbers;
}

}  // namespace

RowPartition RowPartition::from_splits(const Tensor& splits) {
  return {splits, dim_of(splits, 0) - 1, last_of(splits)};
}

RowPartition RowPartition::from_lengths(const Tensor& lengths) {
  Tensor splits;
  if (lengths.is_traced()) {
    splits = concat({Tensor::zeros(DType::kInt64, {1}), cumsum(lengths)}, 0);
  } else {
    splits = Tensor::zeros(DType::kInt64, {lengths.size() + 1});
    const std::span<const std::int64_t> each = lengths.data<std::int64_t>();
    // Unsigned, so that it wraps as the op does.
    std::partial_sum(each.begin(), each.end(), splits.mutable_data<std::int64_t>().begin() + 1,
                     std::plus<std::uint64_t>());  // NOLINT(modernize-use-transparent-functors)
  }
  return {splits, dim_of(lengths, 0), last_of(splits)};
}

RowPartition RowPartition::from_row_ids(const Tensor& ids, const Size& rows) {
  if (ids.is_traced() || !rows.is_known()) {
    const Tensor no_weights = Tensor::zeros(DType::kInt64, {0});
    return from_lengths(apply(kBincount, ids, rows.tensor(), no_weights));
  }
  Tensor lengths = Context().zeros(DType::kInt64, {rows.number()});
  const std::span<std::int64_t> counts = lengths.mutable_data<std::int64_t>();
  for (const std::int64_t id : ids.data<std::int64_t>()) ++counts[id];
  return from_lengths(lengths);
}

RowPartition RowPartition::uniform(const Size& rows, const Size& length) {
  const Size items = rows * length;
  if (!rows.is_known() || !length.is_known()) {
    return {positions(rows + 1) * length.tensor(), rows, items, length};
  }
  Tensor splits = Context().allocate(DType::kInt64, {(rows + 1).number()});
  const std::int64_t step = length.number();
  std::int64_t row = 0;
  for (std::int64_t& bound : splits.mutable_data<std::int64_t>()) bound = step * row++;
  return {std::move(splits), rows, items, length};
}

Tensor RowPartition::lengths() const {
  if (splits.is_traced()) return limits() - starts();
  const std::span<const std::int64_t> bounds = splits.data<std::int64_t>();
  Tensor each = Tensor::uninitialized(DType::kInt64, {std::ssize(bounds) - 1});
  std::ranges::transform(bounds.subspan(1), bounds, each.mutable_data<std::int64_t>().begin(),
                         std::minus());
  return each;
}

Tensor RowPartition::row_ids() const {
  if (!splits.is_traced()) {
    return numbered_items(*this,
                          [](auto first, auto last, auto row) { std::fill(first, last, row); });
  }
  const Tensor blanks = apply(kFill, shape_tensor({&items, 1}), Tensor::scalar(false));
  return column_of(run_op<3>(kMatrixToSparse, {{splits, blanks}})[0], 0);
}

Tensor RowPartition::columns() const {
  if (splits.is_traced()) return runs(int_scalar(0), lengths()).positions;
  return numbered_items(
      *this, [](auto first, auto last, auto /*row*/) { std::iota(first, last, std::int64_t{0}); });
}

bool are_known_same_rows(std::span<const RowPartition> a, std::span<const RowPartition> b) {
  return std::ranges::equal(a, b, are_known_same, &RowPartition::splits, &RowPartition::splits);
}

bool require_same_rows(std::span<const RowPartition> a, std::span<const RowPartition> b,
                       std::string_view message) {
  return std::ranges::equal(a, b, [&](const RowPartition& x, const RowPartition& y) {
    return require_same(x.splits, y.splits, message);
  });
}

RaggedParts RaggedParts::of(const Value& value, std::optional<DType> hint) {
  if (const auto* ragged = value.get_if<RaggedTensor>()) return of(*ragged);
  return {.flat = hint ? to_tensor_like(value, *hint) : to_tensor(value)};
}

std::vector<RaggedParts> RaggedParts::of_each(std::span<const Value* const> values) {
  const DType dtype = common_dtype(values);
  std::vector<RaggedParts> all;
  all.reserve(values.size());
  for (const Value* value : values) all.push_back(of(*value, dtype));
  return all;
}

RaggedTensor RaggedParts::to_ragged() && {
  return RaggedTensor(std::make_shared<const RaggedParts>(std::move(*this)));
}

Value RaggedParts::to_value() && {
  if (partitions.empty()) return std::move(flat);
  return std::move(*this).to_ragged();
}

bool RaggedParts::is_traced() const {
  return flat.is_traced() ||
         std::ranges::any_of(partitions, &Tensor::is_traced, &RowPartition::splits);
}

Sizes RaggedParts::bounding_sizes() const {
  Sizes sizes = dims_of(flat, 1, flat.rank());
  for (const RowPartition& partition : std::views::reverse(partitions)) {
    sizes.insert(sizes.begin(), partition.uniform_length ? *partition.uniform_length
                                                         : largest_of(partition.lengths(), 0));
  }
  sizes.insert(sizes.begin(), rows());
  return sizes;
}

Tensor RaggedParts::owners(int first, int last) const {
  if (first == last) return positions(inner(first).rows());
  Tensor ids = partitions[first].row_ids();
  for (int level = first + 1; level < last; ++level) {
    ids = gather_rows(ids, partitions[level].row_ids());
  }
  return ids;
}

RaggedParts RaggedParts::inner(int levels) const {
  return {{partitions.begin() + levels, partitions.end()}, flat, splits_dtype};
}

RaggedParts RaggedParts::around(int level, RaggedParts values) const {
  if (level == 0) return values;
  values.partitions.insert(values.partitions.begin(), partitions.begin(),
                           partitions.begin() + level);
  values.splits_dtype = splits_dtype;
  return values;
}

RaggedParts RaggedParts::with_items(int level, const Value& values) const {
  RaggedParts replacement = of(values);
  const Size& wanted = partitions[level - 1].items;
  if (replacement.rank() == 0 ||
      !require_equal({{replacement.rows()}}, {&wanted, 1},
                     "the new values must have as many rows as the old")) {
    fail(ErrorCode::kBadValue, "expected values with {} rows, found {}",
         wanted.is_known() ? std::to_string(wanted.number()) : "some", values.describe());
  }
  return around(level, std::move(replacement));
}

RaggedParts RaggedParts::deepened(int ragged_rank) const {
  RaggedParts deeper = *this;
  while (deeper.ragged_rank() < ragged_rank) {
    FL_CHECK(deeper.flat.rank() >= 2, "a tensor of rank {} cannot have {} ragged dimensions",
             rank(), ragged_rank);
    Sizes sizes = dims_of(deeper.flat);
    deeper.partitions.push_back(RowPartition::uniform(sizes[0], sizes[1]));
    sizes.erase(sizes.begin());
    sizes[0] = deeper.partitions.back().items;
    deeper.flat = reshaped(deeper.flat, sizes);
  }
  return deeper;
}

RaggedParts RaggedParts::expanded(int axis) const {
  RaggedParts result = *this;
  if (partitions.empty() || axis > ragged_rank()) {
    result.flat = expand_dims(flat, axis - ragged_rank());
  } else if (axis == 0) {
    result.partitions.insert(result.partitions.begin(), RowPartition::uniform(1, rows()));
  } else {
    result.partitions.insert(result.partitions.begin() + axis - 1,
                             RowPartition::uniform(partitions[axis - 1].rows, 1));
  }
  return result;
}

RaggedParts RaggedParts::take_rows(const Tensor& picked) const {
  if (partitions.empty()) return {{}, gather_rows(flat, picked), splits_dtype};
  std::vector<Tensor> inputs;
  inputs.reserve(partitions.size() + 2);
  for (const RowPartition& partition : partitions) inputs.push_back(partition.splits);
  inputs.push_back(flat);
  inputs.push_back(picked);
  std::vector<Tensor> outputs(partitions.size() + 1);
  run_op(instantiate("RaggedGather"_op, {{"PARAMS_RAGGED_RANK", ragged_rank()},
                                         {"OUTPUT_RAGGED_RANK", ragged_rank()}}),
         inputs, outputs);

  RaggedParts taken{{}, outputs.back(), splits_dtype};
  for (int level = ragged_rank() - 1; level >= 0; --level) {
    const Size rows = level == 0 ? dim_of(picked, 0) : dim_of(outputs[level], 0) - 1;
    taken = group({outputs[level], rows, 0, partitions[level].uniform_length}, std::move(taken));
  }
  return taken;
}

Tensor RaggedParts::padded(const Value& default_value, const Tensor& shape) const {
  FL_CHECK(shape.rank() == 0 || shape.shape() == Shape{rank()},
           "`shape` must have {} sizes, found a tensor of shape {}", rank(), shape.shape());
  std::vector<Tensor> inputs{shape, flat,
                             default_value.is_none() ? Tensor::zeros(flat.dtype(), {})
                                                     : to_tensor(default_value, flat.dtype())};
  if (std::ranges::any_of(partitions,
                          [](const auto& each) { return each.uniform_length.has_value(); })) {
    // The op would give a uniform dimension the size 0 where it has no rows.
    inputs[0] = where(equal(shape, -1), shape_tensor(bounding_sizes()), shape);
  }
  for (const RowPartition& partition : partitions) inputs.push_back(partition.splits);
  const ops::Attrs attrs{{"row_partition_types", ops::Strings(ragged_rank(), "ROW_SPLITS")},
                         {"num_row_partition_tensors", ragged_rank()}};
  return run_op<1>(instantiate("RaggedTensorToTensor"_op, attrs), inputs)[0];
}

RaggedParts group(RowPartition partition, RaggedParts values) {
  partition.items = values.rows();
  values.partitions.insert(values.partitions.begin(), std::move(partition));
  return values;
}

}  // namespace fuseline::eager
