// Counts the ids in each row into a sparse tensor, as Keras's encodings do with sparse=True.
#include <algorithm>
#include <map>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/index_operands.h"
#include "ops/math/counted_rows.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/supported_dtypes.h"

namespace fuseline::ops {
namespace {

// The last operand is the weights, which are empty for plain counts.
class CountSparseOutput final : public Op {
 public:
  CountSparseOutput(AttrReader& attrs, CountedForm form)
      : form_(form),
        min_length_(attrs.get<std::int64_t>("minlength", -1)),
        max_length_(attrs.get<std::int64_t>("maxlength", -1)),
        is_binary_(attrs.get<bool>("binary_output")) {}

  Types infer(const OperandTypes& in) const override {
    expect_supported(CommonNumberTypes{}, in[in.size() - 1].dtype);
    const int rank = form_ == CountedForm::kDense ? in[0].rank() : -1;
    Dim axes = rank > 0 ? Dim(rank) : Dim();
    if (form_ == CountedForm::kRagged) axes = 2;
    return {Type(DType::kInt64, Dims{Dim(), axes}), Type::vector(in[in.size() - 1].dtype),
            Type::vector(DType::kInt64, axes)};
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

  void run(Call& call) const override {
    const Tensor& ids = counted_values(form_, call);
    const Tensor& weights = call[call.size() - 1];
    if (weights.size() > 0) expect_shape(weights, ids.shape(), "weights");
    FL_CHECK(form_ != CountedForm::kDense || ids.rank() > 0, "expected ids, found a scalar");
    const CountedRows rows = counted_rows(form_, call);
    FL_CHECK(form_ != CountedForm::kRagged || rows.count > 0, "expected at least one row of ids");

    constexpr std::size_t kBytesForEachId = 128;
    call.context().expect_room(ids.size(), kBytesForEachId);
    // For each row and id, where it occurs.
    std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::int64_t>> occurrences;
    std::int64_t position = 0;
    std::int64_t greatest = 0;
    for (const std::int64_t id : to_ints(ids)) {
      FL_CHECK(id >= 0, "expected ids of at least 0, found {}", id);
      if (max_length_ < 0 || id < max_length_) {
        occurrences[{rows.row_of(position), id}].push_back(position);
        greatest = std::max(greatest, id);
      }
      ++position;
    }

    Shape shape{max_length_ < 0 ? std::max(checked_sum(greatest, 1), min_length_) : max_length_};
    if (rows.count) shape.insert(0, *rows.count);
    const std::int64_t entries = occurrences.size();
    std::int64_t* index = call.allocate(0, DType::kInt64, {entries, shape.rank()})
                              .mutable_data<std::int64_t>()
                              .data();
    call.output(2) = Tensor::vector(shape.dims());
    visit(CommonNumberTypes{}, weights.dtype(), [&]<typename T>() {
      T* counts = call.allocate(1, weights.dtype(), {entries}).mutable_data<T>().data();
      for (const auto& [place, positions] : occurrences) {
        if (rows.count) *index++ = place.first;
        *index++ = place.second;
        T total = 0;
        for (const std::int64_t at : positions)
          total += weights.size() > 0 ? weights.data<T>()[at] : 1;
        *counts++ = is_binary_ ? 1 : total;
      }
    });
  }

 private:
  CountedForm form_;
  std::int64_t min_length_;
  std::int64_t max_length_;
  bool is_binary_;
};

const OpFamily kSparseCountsFamily{
    "features",
    {define<CountSparseOutput, CountedForm::kDense>("DenseCountSparseOutput"_op,
                                                    {.operands = {"values", "weights"}}),
     define<CountSparseOutput, CountedForm::kSparse>(
         "SparseCountSparseOutput"_op,
         {.operands = {"indices", "values", "dense_shape", "weights"}}),
     define<CountSparseOutput, CountedForm::kRagged>(
         "RaggedCountSparseOutput"_op, {.operands = {"splits", "values", "weights"}})}};

}  // namespace
}  // namespace fuseline::ops
