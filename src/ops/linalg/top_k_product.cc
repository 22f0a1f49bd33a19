#include "core/tensor_values.h"
#include "core/visit.h"
#include "kernels/retrieval.h"
#include "kernels/shortlist.h"
#include "ops/axis_map.h"
#include "ops/embedding/narrow_table.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/linalg/product_operand.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

// TopKV2(queries candidates + bias, k) in float32, which never stores the scores. The queries have
// rank 2 or more. The candidates are the columns of a matrix, or its rows if it is `transposed`.
// Rows may have a narrow `storage` (narrow_table.h), and their scales are then the last operand.
class TopKProduct final : public Op {
 public:
  explicit TopKProduct(AttrReader& attrs)
      : is_transposed_(attrs.get<bool>("transposed", false)),
        index_type_(attrs.get<DType>("index_type", DType::kInt32)),
        storage_(read_storage(attrs)) {
    FL_CHECK(is_transposed_ || storage_ == Precision::kExact, "expected narrow candidates in rows");
    FL_CHECK(is_integer(index_type_), "expected an integer index_type, found {}", index_type_);
  }

  Types infer(const OperandTypes& in) const override {
    if (in[0].dtype != DType::kFloat32) refuse_unsupported(in[0].dtype);
    std::optional<Dims> shape = in[0].rank() >= 2 ? in[0].shape : std::nullopt;
    if (shape) shape->back() = single_size(in[2]);
    Type positions(index_type_, shape);
    if (size_of(index_type_) >= 4) positions.range = positions_in(in[1].dim(item_axis()));
    return {Type(DType::kFloat32, shape), positions};
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    for (const int i : {0, 1}) map.keep_leading(In(0), Out(i), in[0].rank() - 1);
  }

  // Rows are read in place, so a table that is looked up too stays in memory once.
  void lower(const OperandTypes& in, WeightPacker& packer) override {
    if (is_transposed_) return report_table(in[1], storage_, packer);
    columns_.lower_matrix(in, 1, packer);
    if (in[1].constant.defined() && packer.table_precision() != Precision::kExact)
      packer.keep_wide("the index is small, would lose too much, or is needed in float32");
  }

  void run(Call& call) const override {
    const Tensor& queries = call[0];
    const Tensor& candidates = call[1];
    expect_min_rank(queries, 2, "the queries");
    expect_rank(candidates, 2, "the candidates");
    expect_rank(call[2], 0, "k");
    const std::int64_t items = candidates.dim(item_axis());
    const std::int64_t depth = candidates.dim(1 - item_axis());
    FL_CHECK(queries.shape().back() == depth,
             "the candidates {} need queries of width {}, but their shape is {}",
             candidates.shape(), depth, queries.shape());
    FL_CHECK(items <= kernels::kMostRanked, "expected at most {} candidates, found {}",
             kernels::kMostRanked, items);
    const std::int64_t k = to_int(call[2]);
    FL_CHECK(k >= 0 && k <= items, "expected k in [0, {}], found {}", items, k);
    const bool has_bias = call.size() > (has_scales() ? 4 : 3);
    if (has_bias) expect_shape(call[3], {items}, "the bias");

    Shape shape = queries.shape();
    shape[shape.rank() - 1] = k;
    Tensor& scores = call.allocate(0, DType::kFloat32, shape);
    Tensor positions = call.context().allocate(DType::kInt64, shape);
    if (scores.size() > 0) {
      retrieve(call, {.queries = kernels::MatrixView::row_major(queries.data<float>().data(),
                                                                scores.size() / k, depth),
                      .bias = has_bias ? call[3].data<float>().data() : nullptr,
                      .k = k,
                      .scores = scores.mutable_data<float>().data(),
                      .positions = positions.mutable_data<std::int64_t>().data()});
    }
    call.output(1) = cast(call.context(), positions, index_type_);
  }

 private:
  int item_axis() const { return is_transposed_ ? 0 : 1; }

  bool has_scales() const { return storage_ == Precision::kInt8; }

  void retrieve(const Call& call, const kernels::Retrieval& retrieval) const {
    const Context& context = call.context();
    const Tensor& candidates = call[1];
    if (storage_ != Precision::kExact) {
      const kernels::NarrowRows rows =
          narrow_rows(candidates, has_scales() ? &call[call.size() - 1] : nullptr);
      FL_CHECK(!rows.divides && rows.width <= kernels::kWidestNarrowItems,
               "expected narrow candidates with steps, and of width {} at most",
               kernels::kWidestNarrowItems);
      return kernels::retrieve(context, retrieval, rows);
    }
    if (is_transposed_) {
      return kernels::retrieve(
          context, retrieval,
          kernels::MatrixView::row_major(candidates.data<float>().data(), candidates.dim(0),
                                         candidates.dim(1)));
    }
    kernels::PackedWeights scratch;
    kernels::retrieve(context, retrieval, columns_.matrix(candidates, scratch));
  }

  bool is_transposed_;
  DType index_type_;
  Precision storage_;
  ProductOperand columns_;
};

const OpFamily kTopKProductFamily{
    "linear algebra",
    {define<TopKProduct>("TopKProduct"_op,
                         {.operands = {"queries", "candidates", "k", variadic("optional")},
                          .internal = true,
                          .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
