#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/math/cast.h"
#include "ops/math/counted_rows.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// The last two operands are the number of bins and the weights, which are empty for plain counts.
// Values past the last bin are left out.
class Bincount final : public Op {
 public:
  Bincount(AttrReader& attrs, CountedForm form)
      : form_(form),
        is_binary_(form != CountedForm::kFlat && attrs.get<bool>("binary_output", false)) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(CommonNumberTypes{}, in[in.size() - 1].dtype);
    const Dim bins = single_size(in[in.size() - 2]);
    int rank = form_ == CountedForm::kFlat ? 1 : 2;
    Dim rows;
    if (form_ == CountedForm::kDense) {
      rank = in[0].rank();
      rows = in[0].dim(0);
    } else if (form_ == CountedForm::kSparse) {
      const std::optional<Dims> dense_shape = in[2].spelled_shape();
      rank = dense_shape ? static_cast<int>(dense_shape->size()) : -1;
      if (rank > 0) rows = dense_shape->front();
    } else if (const Dim splits = in[0].dim(0);
               in[0].rank() == 1 && splits.is_known() && splits.value() > 0) {
      rows = splits.value() - 1;
    }
    Type out(in[in.size() - 1].dtype);
    if (rank >= 0) out.shape = rank < 2 ? Dims{bins} : Dims{rows, bins};
    return {out};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    const int weights = in.size() - 1;
    const bool is_weighted = !in[weights].element_count().is(0);
    const AxisMap::List list = map.given_list(map.label(Out(), 0));
    if (form_ == CountedForm::kDense && in[0].rank() == 2) {
      map.mark(In(0), {list.rows});
      if (is_weighted) map.mark(In(weights), {list.rows});
      return;
    }
    if (is_weighted) map.mark(In(weights), {list.entries});
    if (form_ == CountedForm::kRagged)
      return map.ragged(list, In(1), In(0), AxisMap::Form::kSplits);
    if (form_ == CountedForm::kSparse) {
      if (!in[2].dim(0).is(2)) map.mix_all();
      return map.sparse(list, In(0), In(1), In(2));
    }
    // Counting row ids gives the lengths of the rows.
    if (in[0].rank() != 1) map.mix_all();
    map.mark(In(0), {list.entries});
    map.refer(In(0), {AxisMap::Form::kRowIds, list.rows, list.entries});
    map.read_size(1, 0, list.rows);
    if (!is_weighted && !is_binary_)
      map.refer(Out(), {AxisMap::Form::kLengths, list.entries, list.rows});
  }

  void run(Call& call) const override {
    const Tensor& values = counted_values(form_, call);
    const Tensor& weights = call[call.size() - 1];
    expect_rank(call[call.size() - 2], 0, "the size");
    const std::int64_t bins = to_int(call[call.size() - 2]);
    FL_CHECK(bins >= 0, "expected a size of at least 0, found {}", bins);
    if (weights.size() > 0) expect_shape(weights, values.shape(), "the weights");

    const CountedRows rows = counted_rows(form_, call);
    const Tensor ids = as_int64(values);
    call.output() =
        call.context().zeros(weights.dtype(), rows.count ? Shape{*rows.count, bins} : Shape{bins});
    visit(CommonNumberTypes{}, weights.dtype(), [&]<typename T>() {
      const std::span<T> out = call.output().mutable_data<T>();
      for (std::int64_t i = 0; i < ids.size(); ++i) {
        const std::int64_t id = ids.data<std::int64_t>()[i];
        FL_CHECK(id >= 0, "expected non-negative values, found {}", id);
        if (id >= bins) continue;
        T& bin = out[rows.row_of(i) * bins + id];
        bin = is_binary_ ? 1 : bin + (weights.size() > 0 ? weights.data<T>()[i] : 1);
      }
    });
  }

 private:
  CountedForm form_;
  bool is_binary_;
};

// (values, value_range, nbins). Values outside the range count in the first or the last bin.
class Histogram final : public Op {
 public:
  explicit Histogram(AttrReader& attrs) : dtype_(index_dtype(attrs, "dtype")) {}

  Types infer(const OperandTypes& in) const override {
    return only(non_negative(Type::vector(dtype_, single_size(in[2]))));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    expect_shape(call[1], {2}, "value_range");
    const std::vector<double> range = to_doubles(call[1]);
    const std::int64_t bins = scalar_int(call[2], "nbins");
    FL_CHECK(range[0] < range[1] && bins > 0,
             "expected a range that rises and at least one bin, found {} and {}", call[1], bins);
    const double step = (range[1] - range[0]) / static_cast<double>(bins);
    Tensor counts = call.context().zeros(DType::kInt64, {bins});
    for (const double value : to_doubles(call[0])) {
      const double bin = std::max(value - range[0], 0.0) / step;
      FL_CHECK(!std::isnan(bin), "{} has no bin in the range {}", value, call[1]);
      ++counts.mutable_data<std::int64_t>()[static_cast<std::int64_t>(
          std::min(bin, static_cast<double>(bins - 1)))];
    }
    call.output() = cast(call.context(), counts, dtype_);
  }

 private:
  DType dtype_;
};

const OpFamily kBincountFamily{
    "math",
    {
        define<Bincount, CountedForm::kFlat>("Bincount"_op,
                                             {.operands = {"arr", "size", "weights"}}),
        define<Bincount, CountedForm::kDense>("DenseBincount"_op,
                                              {.operands = {"input", "size", "weights"}}),
        define<Bincount, CountedForm::kRagged>(
            "RaggedBincount"_op, {.operands = {"splits", "values", "size", "weights"}}),
        define<Bincount, CountedForm::kSparse>(
            "SparseBincount"_op,
            {.operands = {"indices", "values", "dense_shape", "size", "weights"}}),
        define<Histogram>("HistogramFixedWidth"_op,
                          {.operands = {"values", "value_range", "nbins"}}),
    }};

}  // namespace
}  // namespace fuseline::ops
