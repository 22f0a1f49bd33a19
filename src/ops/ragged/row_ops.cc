// The ops that RaggedRowsPass makes. Unlike the arithmetic that they replace, they have axis maps.

#include <algorithm>
#include <numeric>

#include "ops/array/strided_copy.h"
#include "ops/axis_map.h"
#include "ops/budgeted.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/ragged/row_splits.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

constexpr std::int64_t kAnyItemCount = IntRange().max;

class RowLengths final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    return {non_negative(Type::vector(in[0].dtype, as_size(in[0].dim(0) + -1)))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List list = map.given_list();
    map.partition(list, In(0), AxisMap::Form::kSplits);
    map.partition(list, Out(), AxisMap::Form::kLengths);
  }

  void run(Call& call) const override {
    const RowSplits rows(call[0], kAnyItemCount);
    Ints lengths(rows.rows());
    for (std::int64_t row = 0; row < rows.rows(); ++row) lengths[row] = rows.length(row);
    call.output() = index_vector(call.context(), call[0].dtype(), lengths);
  }
};

// Row splits -> the row splits and the positions of row[start:stop], for each row.
class RowSlices final : public Op {
 public:
  explicit RowSlices(AttrReader& attrs)
      : start_(attrs.get<std::int64_t>("start", 0)),
        stop_(attrs.get<std::int64_t>("stop", kAnyItemCount)) {}

  Types infer(const OperandTypes& in) const override {
    return {non_negative(in[0].layout()), non_negative(Type::vector(in[0].dtype))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::List given = map.given_list();
    map.partition(given, In(0), AxisMap::Form::kSplits);
    map.ragged(map.new_list(given.rows), Out(1), Out(0), AxisMap::Form::kSplits);
    map.refer(Out(1), {AxisMap::Form::kIndices, given.entries});
  }

  void run(Call& call) const override {
    const RowSplits rows(call[0], kAnyItemCount);
    Ints splits{0};
    for (std::int64_t row = 0; row < rows.rows(); ++row) {
      const std::int64_t length = rows.length(row);
      const std::int64_t count = place(stop_, length) - place(start_, length);
      splits.push_back(splits.back() + std::max<std::int64_t>(count, 0));
    }
    call.context().expect_room(splits.back(), sizeof(std::int64_t));
    BudgetedVector<std::int64_t> positions(splits.back());
    for (std::int64_t row = 0; row < rows.rows(); ++row) {
      std::iota(positions.begin() + splits[row], positions.begin() + splits[row + 1],
                rows.begin(row) + place(start_, rows.length(row)));
    }
    call.output(0) = index_vector(call.context(), call[0].dtype(), splits);
    call.output(1) = index_vector(call.context(), call[0].dtype(), positions);
  }

 private:
  static std::int64_t place(std::int64_t index, std::int64_t length) {
    return std::clamp<std::int64_t>(index < 0 ? index + length : index, 0, length);
  }

  std::int64_t start_;
  std::int64_t stop_;
};

// Joins matrices row by row, and gives (values, row splits). Each comes as a vector of values, and
// then its row splits unless it has a width, which all its rows share.
class RaggedConcat final : public Op {
 public:
  explicit RaggedConcat(AttrReader& attrs)
      : widths_(attrs.get<Ints>("widths")),
        splits_dtype_(index_dtype(attrs, "Tsplits", DType::kInt64)) {
    FL_CHECK(!widths_.empty() && std::ranges::min(widths_) >= kRagged,
             "expected widths of at least 0");
  }

  Types infer(const OperandTypes& in) const override {
    Type values = in[0].rearranged(Dims(1));
    Dim splits;
    for_each_part([&](int operand, std::int64_t width) {
      values.range = hull(values.range, in[operand].range);
      if (width == kRagged) splits = merge(splits, in[operand + 1].dim(0));
    });
    return {values, non_negative(Type::vector(splits_dtype_, splits))};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::Label rows = map.new_label();
    for_each_part([&](int operand, std::int64_t width) {
      map.convert(operand);
      if (width != kRagged) return map.mark(In(operand), {.label = rows, .inner = width});
      map.ragged(map.given_list(rows), In(operand), In(operand + 1), AxisMap::Form::kSplits);
    });
    map.ragged(map.new_list(rows), Out(0), Out(1), AxisMap::Form::kSplits);
  }

  void run(Call& call) const override {
    std::vector<Part> parts;
    std::int64_t total = 0;
    for_each_part([&](int operand, std::int64_t width) {
      const Tensor& values = call[operand];
      expect_rank(values, 1, "values");
      expect_dtype(values, call[0].dtype(), "values");
      Part& part = parts.emplace_back(Part{&values, width});
      if (width == kRagged) part.splits.emplace(call[operand + 1], values.size());
      FL_CHECK(part.rows() == parts[0].rows() && part.begin(part.rows()) == values.size(),
               "expected each part to fill {} rows, found one with {} values in {}",
               parts[0].rows(), values.size(), part.rows());
      total += values.size();
    });

    const std::int64_t bytes = element_bytes(call[0]);
    std::byte* out = call.allocate(0, call[0].dtype(), {total}).mutable_bytes();
    Ints splits{0};
    for (std::int64_t row = 0, end = 0; row < parts[0].rows(); ++row) {
      for (const Part& part : parts) {
        const std::int64_t count = part.begin(row + 1) - part.begin(row);
        std::copy_n(part.values->bytes() + part.begin(row) * bytes, count * bytes,
                    out + end * bytes);
        end += count;
      }
      splits.push_back(end);
    }
    call.output(1) = index_vector(call.context(), splits_dtype_, splits);
  }

 private:
  static constexpr std::int64_t kRagged = 0;

  struct Part {
    const Tensor* values;
    std::int64_t width;
    std::optional<RowSplits> splits{};

    std::int64_t rows() const { return splits ? splits->rows() : values->size() / width; }
    std::int64_t begin(std::int64_t row) const { return splits ? splits->begin(row) : row * width; }
  };

  template <typename Visit>
  void for_each_part(const Visit& visit) const {
    int operand = 0;
    for (const std::int64_t width : widths_) {
      visit(operand, width);
      operand += width == kRagged ? 2 : 1;
    }
  }

  Ints widths_;
  DType splits_dtype_;
};

const OpFamily kRowOpsFamily{
    "ragged",
    {define<RowLengths>("RowLengths"_op,
                        {.operands = {"row_splits"}, .internal = true, .fused = true}),
     define<RowSlices>("RowSlices"_op,
                       {.operands = {"row_splits"}, .internal = true, .fused = true}),
     define<RaggedConcat>("RaggedConcat"_op,
                          {.operands = {variadic("parts")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
