// A ragged tensor as one value, or as one for each row: how map_fn carries it through a loop.

#include <algorithm>
#include <memory>

#include "core/tensor_values.h"
#include "ops/array/strided_copy.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/invoke.h"
#include "ops/lists/tensor_list.h"
#include "ops/operand_checks.h"
#include "ops/ragged/row_splits.h"

namespace fuseline::ops {
namespace {

using Splits = BudgetedVector<std::int64_t>;

// With no splits, it is a dense tensor.
struct Ragged : Variant {
  static constexpr std::string_view kName = "a ragged tensor";

  BudgetedVector<Splits> nested_splits;
  Tensor values;

  std::int64_t rows() const {
    if (!nested_splits.empty()) return std::ssize(nested_splits[0]) - 1;
    expect_min_rank(values, 1, "a row of a ragged tensor");
    return values.dim(0);
  }
};

Tensor as_variant(Ragged ragged) {
  return Object::wrap(DType::kVariant, std::make_unique<Ragged>(std::move(ragged)));
}

Ragged cut_row(const std::vector<RowSplits>& levels, const Tensor& values, std::int64_t row) {
  Ragged result;
  std::int64_t first = levels[0].begin(row);
  std::int64_t last = levels[0].end(row);
  for (const RowSplits& level : std::span(levels).subspan(1)) {
    Splits& splits = result.nested_splits.emplace_back(1, 0);
    for (std::int64_t i = first; i < last; ++i) splits.push_back(splits.back() + level.length(i));
    first = level.begin(first);
    last = level.begin(last);
  }
  Shape shape = values.shape();
  shape[0] = last - first;
  result.values = values.view(first * shape.element_count(1, shape.rank()), shape);
  return result;
}

class RaggedTensorToVariant final : public Op {
 public:
  explicit RaggedTensorToVariant(AttrReader& attrs) : by_row_(attrs.get<bool>("batched_input")) {}

  Types infer(const OperandTypes& in) const override {
    if (!by_row_) return only(Type::scalar(DType::kVariant));
    const Dim rows = in.size() == 1 ? in[0].dim(0) : as_size(in[0].dim(0) + -1);
    return only(Type::vector(DType::kVariant, rows));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const int depth = call.size() - 1;
    const Tensor& values = call[depth];
    element_bytes(values);  // Refuses lists, which would let objects nest without limit.
    std::vector<RowSplits> levels;
    if (depth > 0) levels = read_nested_splits(call, depth);
    Ragged whole;
    whole.values = values;
    for (int i = 0; i < depth; ++i) {
      const Ints splits = to_ints(call[i]);
      whole.nested_splits.emplace_back(splits.begin(), splits.end());
    }
    if (!by_row_) {
      call.output() = as_variant(std::move(whole));
      return;
    }

    TensorList rows(DType::kVariant, Ints{});
    rows.resize(whole.rows());
    for (std::int64_t i = 0; i < rows.size(); ++i) {
      Ragged row;
      if (depth == 0) row.values = row_of(values, i);
      rows.set(i, as_variant(depth == 0 ? std::move(row) : cut_row(levels, values, i)));
    }
    call.output() = rows.stack(call.context(), rows.items(), std::nullopt);
  }

 private:
  bool by_row_;
};

class RaggedTensorFromVariant final : public Op {
 public:
  explicit RaggedTensorFromVariant(AttrReader& attrs)
      : depth_(output_count(attrs, "output_ragged_rank", 0)),
        dtype_(attrs.get<DType>("Tvalues")),
        splits_dtype_(index_dtype(attrs, "Tsplits", DType::kInt64)) {}

  Types infer(const OperandTypes& /*in*/) const override {
    Types results(depth_, non_negative(Type::vector(splits_dtype_)));
    results.emplace_back(dtype_);
    return results;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Ragged result = call[0].rank() == 0
                              ? checked(call[0], depth_)
                              : stacked(call.context(), TensorList::in(call[0]).items());
    for (int i = 0; i < depth_; ++i) {
      call.output(i) = index_vector(call.context(), splits_dtype_, result.nested_splits[i]);
    }
    call.output(depth_) = result.values;
  }

 private:
  const Ragged& checked(const Tensor& variant, int depth) const {
    const auto& ragged = Object::unwrap<Ragged>(variant);
    FL_CHECK(std::ssize(ragged.nested_splits) == depth, "expected {} ragged axes, found {}", depth,
             ragged.nested_splits.size());
    expect_dtype(ragged.values, dtype_, "the ragged values");
    return ragged;
  }

  Ragged stacked(Context& context, std::span<const Tensor> rows) const {
    Ragged result;
    result.nested_splits.assign(depth_, {0});
    std::vector<Tensor> parts;
    for (const Tensor& variant : rows) {
      const Ragged& row = checked(variant, std::max(depth_ - 1, 0));
      parts.push_back(row.values);
      for (int level = 0; level < depth_; ++level) {
        Splits& splits = result.nested_splits[level];
        const std::int64_t offset = splits.back();
        const Splits own = level == 0 ? Splits{0, row.rows()} : row.nested_splits[level - 1];
        for (const std::int64_t end : std::span(own).subspan(1))
          splits.push_back(checked_sum(offset, end));
      }
    }
    if (parts.empty()) {
      result.values = context.allocate(dtype_, {0});
    } else {
      if (depth_ > 0) parts.push_back(Tensor::scalar<std::int32_t>(0));
      result.values = invoke(depth_ > 0 ? "ConcatV2"_op : "Pack"_op, context, parts)[0];
    }
    return result;
  }

  int depth_;
  DType dtype_;
  DType splits_dtype_;
};

const OpFamily kVariantFamily{
    "ragged",
    {
        define<RaggedTensorToVariant>(
            "RaggedTensorToVariant"_op,
            {.operands = {variadic("rt_nested_splits"), "rt_dense_values"}}),
        define<RaggedTensorFromVariant>("RaggedTensorFromVariant"_op,
                                        {.operands = {"encoded_ragged"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
