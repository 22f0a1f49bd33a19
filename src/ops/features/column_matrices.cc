// The column ops that give dense matrices. See column_ops.h.
#include <algorithm>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/features/column_ops.h"
#include "ops/features/rows.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

class PaddedRows final : public Op {
 public:
  explicit PaddedRows(AttrReader& attrs) : widths_(attrs.get<Ints>("width")) {}

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < widths_.size(); ++i) {
      const Dim width = widths_[i] < 0 ? Dim() : Dim(widths_[i]);
      out.push_back(join(in[3 * i], in[3 * i + 2]).rearranged(Dims{in[3 * i + 1].dim(0), width}));
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < widths_.size(); ++i) {
      const AxisMap::List list = map.given_list(map.label(Out(i), 0));
      map.ragged(list, In(3 * i), In(3 * i + 1), AxisMap::Form::kLimits);
      if (widths_[i] < 0)
        map.pad(Out(i), {.axis = 1, .value_operand = 3 * i + 2, .entries = list.entries});
    }
  }

  void run(Call& call) const override {
    for (int i = 0; i < widths_.size(); ++i) {
      const Tensor& values = call[3 * i];
      const Tensor& padding = call[3 * i + 2];
      const auto limits = checked_limits(call[3 * i + 1], values.size());
      expect_dtype(padding, values.dtype(), "the padding");
      expect_rank(padding, 0, "the padding");
      const std::int64_t longest = longest_row(call[3 * i + 1]);
      const std::int64_t width = widths_[i] < 0 ? longest : widths_[i];
      FL_CHECK(longest <= width,
               "expected a sparse feature with at most {} values in a row, found {}", width,
               longest);
      Tensor& padded = call.allocate(i, values.dtype(), {call[3 * i + 1].size(), width});
      visit_opaque(values.dtype(), [&]<typename T>() {
        const auto* all = reinterpret_cast<const T*>(values.bytes());
        auto* out = reinterpret_cast<T*>(padded.mutable_bytes());
        for (std::int64_t row = 0; row < limits.size(); ++row, out += width) {
          T* end = std::copy(all + row_start(limits.data(), row), all + limits[row], out);
          std::fill(end, out + width, *reinterpret_cast<const T*>(padding.bytes()));
        }
      });
    }
  }

 private:
  Ints widths_;
};

class MultiHot final : public Op {
 public:
  explicit MultiHot(AttrReader& attrs) {
    int operand = 0;
    for (const auto [depth, weighted] : read_per_column(attrs, "depth", "weighted")) {
      FL_CHECK(depth >= 0, "expected a depth of at least 0, found {}", depth);
      columns_.push_back({depth, weighted != 0, operand});
      operand += weighted != 0 ? 3 : 2;
    }
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (const Column& column : columns_) {
      out.emplace_back(DType::kFloat32, Dims{in[column.first_operand + 1].dim(0), column.depth});
    }
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < columns_.size(); ++i) {
      const int first = columns_[i].first_operand;
      const AxisMap::List list = map.given_list(map.label(Out(i), 0));
      map.ragged(list, In(first), In(first + 1), AxisMap::Form::kLimits);
      if (columns_[i].is_weighted) map.values(list, In(first + 2));
    }
  }

  void run(Call& call) const override {
    for (int i = 0; i < columns_.size(); ++i) {
      const auto [depth, is_weighted, first] = columns_[i];
      const Tensor wide_ids = as_int64(call[first]);
      const auto ids = wide_ids.data<std::int64_t>();
      const auto limits = checked_limits(call[first + 1], ids.size());
      if (is_weighted) expect_shape(call[first + 2], wide_ids.shape(), "the weights");
      const float* weights = is_weighted ? call[first + 2].data<float>().data() : nullptr;

      call.output(i) = call.context().zeros(DType::kFloat32, {call[first + 1].size(), depth});
      float* counts = call.output(i).mutable_data<float>().data();
      std::int64_t next = 0;
      for (const std::int64_t limit : limits) {
        for (; next < limit; ++next) {
          if (ids[next] >= 0 && ids[next] < depth)
            counts[ids[next]] += is_weighted ? weights[next] : 1;
        }
        counts += depth;
      }
    }
  }

 private:
  struct Column {
    std::int64_t depth;
    bool is_weighted;
    int first_operand;
  };
  std::vector<Column> columns_;
};

class NumericValues final : public Op {
 public:
  explicit NumericValues(AttrReader& attrs)
      : shifts_(attrs.get<Floats>("shift")), scales_(attrs.get<Floats>("scale")) {
    FL_CHECK(shifts_.size() == scales_.size(), "expected {} scales, found {}", shifts_.size(),
             scales_.size());
  }

  Types infer(const OperandTypes& in) const override {
    Types out;
    for (int i = 0; i < shifts_.size(); ++i) out.emplace_back(DType::kFloat32, in[i].shape);
    return out;
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < map.result_count(); ++i) map.keep_all(In(i), Out(i));
  }

  void run(Call& call) const override {
    for (int i = 0; i < shifts_.size(); ++i) {
      const float shift = shifts_[i];
      const float scale = scales_[i];
      float* out = call.allocate(i, DType::kFloat32, call[i].shape()).mutable_data<float>().data();
      visit(CommonNumberTypes{}, call[i].dtype(), [&]<typename T>() {
        for (const T value : call[i].data<T>())
          *out++ = (static_cast<float>(value) - shift) / scale;
      });
    }
  }

 private:
  Floats shifts_;
  Floats scales_;
};

const OpFamily kColumnMatricesFamily{
    "features",
    {define<PaddedRows>("PaddedRows"_op,
                        {.operands = {"values", "limits", "padding", variadic("other_columns")},
                         .internal = true,
                         .fused = true}),
     define<MultiHot>("MultiHot"_op,
                      {.operands = {variadic("columns")}, .internal = true, .fused = true}),
     define<NumericValues>(
         "NumericValues"_op,
         {.operands = {"x", variadic("other_columns")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
