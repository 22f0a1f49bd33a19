// The column ops that make rows (values and their limits), or measure them. See column_ops.h.
#include <algorithm>

#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/deadline_checker.h"
#include "ops/features/bucketize.h"
#include "ops/features/column_ops.h"
#include "ops/features/crossing.h"
#include "ops/features/rows.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

Type counts_type(Dim rows) { return non_negative(Type::vector(DType::kInt64, rows)); }

// Cuts the next `count` entries off a list that holds those of all columns.
template <typename T>
std::vector<T> take_entries(std::span<const T>& list, std::int64_t count) {
  FL_CHECK(count >= 0 && count <= list.size(), "expected {} more entries in an attribute, found {}",
           count, list.size());
  const auto taken = std::exchange(list, list.subspan(count)).first(count);
  return {taken.begin(), taken.end()};
}

class BucketIds final : public Op {
 public:
  explicit BucketIds(AttrReader& attrs) {
    const auto all_boundaries = attrs.get<Floats>("boundaries");
    std::span<const float> rest = all_boundaries;
    for (const auto [count, stride] : read_per_column(attrs, "boundary_count", "stride")) {
      FL_CHECK(stride >= 0, "expected a stride of at least 0, found {}", stride);
      columns_.push_back({take_entries(rest, count), stride});
    }
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < columns_.size(); ++i) {
      Type& ids = out.emplace_back(Type::vector(DType::kInt64, in[i].element_count()));
      if (const Dim width = in[i].dim(1); width.is_known() && width.value() > 0) {
        const Dim last = (width + -1) * columns_[i].stride + std::ssize(columns_[i].boundaries);
        if (last.is_known()) ids.range = {0, last.value()};
      }
      out.push_back(counts_type(in[i].dim(0)));
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < columns_.size(); ++i) {
      const AxisMap::List list = map.new_list(map.label(In(i), 0), /*is_even=*/true);
      map.ragged(list, Out(2 * i), Out(2 * i + 1), AxisMap::Form::kLimits);
    }
  }

  void run(Call& call) const override {
    for (int i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const Tensor& x = call[i];
      expect_rank(x, 2, "a bucketized column");
      const std::int64_t width = x.dim(1);
      std::int64_t* out =
          call.allocate(2 * i, DType::kInt64, {x.size()}).mutable_data<std::int64_t>().data();
      visit(CommonNumberTypes{}, x.dtype(), [&]<typename T>() {
        std::int64_t position = 0;
        for (const T value : x.data<T>()) {
          *out++ = bucket_of(value, column.boundaries) + position * column.stride;
          if (++position == width) position = 0;
        }
      });
      const bool repeats = i > 0 && call[i - 1].shape() == x.shape();
      call.output(2 * i + 1) =
          repeats ? call.output(2 * i - 1) : even_limits(x.dim(0), width, call.context());
    }
  }

 private:
  struct Column {
    Floats boundaries;
    std::int64_t stride;
  };
  std::vector<Column> columns_;
};

class PresentValues final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < in.size(); i += 2) {
      out.push_back(in[i].rearranged(Dims{Dim()}));
      out.push_back(counts_type(in[i].dim(0)));
    }
    return out;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (int i = 0; i < in.size(); i += 2) {
      map.ragged(map.new_list(map.label(In(i), 0)), Out(i), Out(i + 1), AxisMap::Form::kLimits);
    }
  }

  void run(Call& call) const override {
    for (int i = 0; i < call.size(); i += 2) {
      const Tensor& x = call[i];
      expect_rank(x, 2, "a dense column");
      std::int64_t* limits =
          call.allocate(i + 1, DType::kInt64, {x.dim(0)}).mutable_data<std::int64_t>().data();
      visit(JoinTypes<TypeList<std::string_view>, CommonNumberTypes>{}, x.dtype(),
            [&]<typename T>() {
              const T blank = call[i + 1].item<T>();
              const auto all = x.data<T>();
              std::int64_t present = 0;
              DeadlineChecker deadline(call.context());
              for (std::int64_t row = 0; row < x.dim(0); ++row) {
                if constexpr (std::is_same_v<T, std::string_view>)
                  deadline.step(blank.size() * x.dim(1));
                for (const T value : all.subspan(row * x.dim(1), x.dim(1)))
                  present += value != blank ? 1 : 0;
                limits[row] = present;
              }
              if (present == x.size()) {
                call.output(i) = x.reshaped({present});
              } else {
                std::remove_copy(all.begin(), all.end(),
                                 call.allocate(i, x.dtype(), {present}).mutable_data<T>().begin(),
                                 blank);
              }
            });
    }
  }
};

class CrossIds final : public Op {
 public:
  explicit CrossIds(AttrReader& attrs) {
    const auto all_flags = attrs.get<Ints>("is_dense");
    std::span<const std::int64_t> rest = all_flags;
    for (const auto [count, buckets, key] :
         read_per_column(attrs, "input_count", "buckets", "key")) {
      crosses_.push_back({take_entries(rest, count), cross_buckets(buckets), key});
    }
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    int operand = 0;
    for (const Cross& cross : crosses_) {
      Dim rows;
      for (const std::int64_t is_dense : cross.is_dense) {
        operand += is_dense != 0 ? 1 : 2;
        rows = merge(rows, in[operand - 1].dim(0));
      }
      out.emplace_back(Type::vector(DType::kInt64)).range = cross.buckets.range();
      out.push_back(counts_type(rows));
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    int operand = 0;
    int output = 0;
    for (const Cross& cross : crosses_) {
      const AxisMap::Label rows = map.new_label();
      for (const std::int64_t is_dense : cross.is_dense) {
        if (is_dense != 0) map.mark(In(operand), {rows});
        if (is_dense == 0)
          map.ragged(map.given_list(rows), In(operand), In(operand + 1), AxisMap::Form::kLimits);
        operand += is_dense != 0 ? 1 : 2;
      }
      const bool is_even = std::ranges::count(cross.is_dense, 0) == 0;
      map.ragged(map.new_list(rows, is_even), Out(output), Out(output + 1), AxisMap::Form::kLimits);
      output += 2;
    }
  }

  void run(Call& call) const override {
    Context& context = call.context();
    std::vector<CrossedColumn> inputs;
    int operand = 0;
    int output = 0;
    for (const Cross& cross : crosses_) {
      inputs.clear();
      inputs.reserve(cross.is_dense.size());
      for (const std::int64_t is_dense : cross.is_dense) {
        const Tensor& values = call[operand++];
        if (is_dense != 0) {
          inputs.push_back(dense_column(fingerprints(values, context), context));
        } else {
          checked_limits(call[operand], values.size());
          inputs.push_back({fingerprints(values, context), call[operand++]});
        }
      }
      Tensor limits = cross_limits(inputs, context);
      call.output(output++) = cross_ids(inputs, limits, cross.key, cross.buckets, context);
      call.output(output++) = std::move(limits);
    }
  }

 private:
  struct Cross {
    Ints is_dense;
    Buckets buckets;
    std::int64_t key;
  };
  std::vector<Cross> crosses_;
};

class SequenceLengths final : public Op {
 public:
  explicit SequenceLengths(AttrReader& attrs) : divisors_(attrs.get<Ints>("divisor")) {
    for (const std::int64_t divisor : divisors_)
      FL_CHECK(divisor > 0, "expected a positive divisor, found {}", divisor);
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < divisors_.size(); ++i) {
      const auto shape = in[2 * i + 1].spelled_shape();
      out.push_back(counts_type(shape && !shape->empty() ? shape->front() : Dim()));
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < divisors_.size(); ++i) {
      const AxisMap::List list = map.given_list(map.label(Out(i), 0));
      map.partition(list, In(2 * i), AxisMap::Form::kRowIds);
      map.dense_shape(list, In(2 * i + 1));
    }
  }

  void run(Call& call) const override {
    for (int i = 0; i < divisors_.size(); ++i) {
      const auto indices = call[2 * i].data<std::int64_t>();
      expect_shape(call[2 * i], {call[2 * i].size() / 3, 3}, "a sequence's indices");
      expect_shape(call[2 * i + 1], {3}, "a sequence's dense shape");
      const std::int64_t rows = spelled_shape(call[2 * i + 1], "a sequence's dense shape")[0];
      call.output(i) = call.context().zeros(DType::kInt64, {rows});
      const auto lengths = call.output(i).mutable_data<std::int64_t>();
      for (std::size_t entry = 0; entry < indices.size(); entry += 3) {
        const std::int64_t row = indices[entry];
        FL_CHECK(row >= 0 && row < rows, "row {} is outside [0, {})", row, rows);
        lengths[row] = std::max(lengths[row], indices[entry + 1] / divisors_[i] + 1);
      }
    }
  }

 private:
  Ints divisors_;
};

const OpFamily kColumnRowsFamily{
    "features",
    {define<SequenceLengths>(
         "SequenceLengths"_op,
         {.operands = {"indices", "dense_shape", variadic("other_columns")}, .internal = true}),
     define<BucketIds>(
         "BucketIds"_op,
         {.operands = {"x", variadic("other_columns")}, .internal = true, .fused = true}),
     define<PresentValues>(
         "PresentValues"_op,
         {.operands = {"x", "blank", variadic("other_columns")}, .internal = true, .fused = true}),
     define<CrossIds>("CrossIds"_op,
                      {.operands = {variadic("columns")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
