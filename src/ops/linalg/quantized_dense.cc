#include "ops/linalg/quantized_dense.h"

#include <algorithm>
#include <cmath>

#include "kernels/matmul.h"
#include "ops/axis_map.h"
#include "ops/linalg/integer_operand.h"
#include "ops/linalg/product_operand.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {

bool is_valid(const kernels::AbsMax& rule) {
  return rule.low >= -128 && rule.low <= rule.high && rule.high <= 127 &&
         rule.low == std::floor(rule.low) && rule.high == std::floor(rule.high);
}

kernels::AbsMax read_abs_max(AttrReader& attrs) {
  constexpr kernels::AbsMax kUsual;
  const kernels::AbsMax rule{.limit = attrs.get<float>("limit", kUsual.limit),
                             .epsilon = attrs.get<float>("epsilon", kUsual.epsilon),
                             .low = attrs.get<float>("low", kUsual.low),
                             .high = attrs.get<float>("high", kUsual.high)};
  FL_CHECK(is_valid(rule), "expected a range of int8 codes, found {} to {}", rule.low, rule.high);
  return rule;
}

Attrs with_abs_max(Attrs attrs, const kernels::AbsMax& rule) {
  attrs.set("limit", rule.limit).set("epsilon", rule.epsilon);
  attrs.set("low", rule.low).set("high", rule.high);
  return attrs;
}

namespace {

class QuantizedDense final : public Op {
 public:
  explicit QuantizedDense(AttrReader& attrs)
      : options_(DenseOptions::read(attrs)),
        at_(options_.positions(kFirstQuantizedTerm)),
        rule_(read_abs_max(attrs)) {
    FL_CHECK(!options_.has_addend && !options_.has_mask, "it takes no addend and no mask");
  }

  Types infer(const OperandTypes& in) const override { return {type_of_product(in[0], in[1])}; }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    map.keep_leading(In(0), Out(), in[0].rank() - 1);
    if (options_.has_residual) map.keep_leading(In(at_.residual), Out(), in[0].rank() - 1);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    w_ = lower_int8_matrix(in, 1, /*is_transposed=*/false, packer);
  }

  void run(Call& call) const override {
    const Tensor& x = call[0];
    const Tensor& w = call[1];
    expect_min_rank(x, 2, "the input");
    expect_dtype(x, DType::kFloat32, "the input");
    expect_rank(w, 2, "the weights");
    expect_dtype(w, DType::kInt8, "the weights");
    FL_CHECK(w.size() > 0 && x.shape().back() == w.dim(0),
             "the weights {} do not fit an input of shape {}", w.shape(), x.shape());
    Shape shape = x.shape();
    shape[shape.rank() - 1] = w.dim(1);
    const Shape columns{w.dim(1)};
    const Operands operands{
        .x = {x.data<float>().data(), w.dim(0)},
        .w = w_ ? w_->weights
                : PackedConstant::pack(w, MatrixStack::on_last_axes(w.shape()),
                                       kernels::WeightFormat::kExactInt8),
        .w_scales = floats_at(call, 2, columns, "the weights' scales"),
        .epilogue = {.scale = floats_at(call, at_.scale, columns, "the scale"),
                     .bias = {floats_at(call, at_.bias, columns, "the bias"), 0},
                     .activation = options_.activation,
                     .alpha = options_.alpha,
                     .residual = {floats_at(call, at_.residual, shape, "the residual"), w.dim(1)}},
        .y = {call.allocate(0, DType::kFloat32, shape).mutable_data<float>().data(), w.dim(1)}};
    const std::int64_t rows = x.size() / w.dim(0);
    // The product of one block divides its own work among the threads.
    if (rows <= kBlockRows) return multiply_rows(call.context(), operands, 0, rows);
    const double nanoseconds =
        kernels::product_nanoseconds(rows, w.dim(0), w.dim(1), kernels::WeightFormat::kExactInt8);
    call.threads().parallel_for(rows, nanoseconds / rows,
                                [&](std::int64_t first, std::int64_t last) {
                                  multiply_rows(call.context(), operands, first, last);
                                });
  }

 private:
  // Few enough for their codes and sums to stay in cache.
  static constexpr std::int64_t kBlockRows = 48;

  struct Operands {
    kernels::ConstRows x;
    kernels::SharedWeights w;
    const float* w_scales;
    kernels::Epilogue epilogue;
    kernels::MutableRows y;
  };

  static const float* floats_at(const Call& call, int index, const Shape& shape,
                                std::string_view what) {
    if (index == kNoOperand) return nullptr;
    expect_dtype(call[index], DType::kFloat32, what);
    expect_shape(call[index], shape, what);
    return call[index].data<float>().data();
  }

  void multiply_rows(const Context& context, const Operands& operands, std::int64_t first,
                     std::int64_t last) const {
    const std::int64_t depth = operands.w->depth();
    const std::int64_t columns = operands.w->columns();
    const std::int64_t most = std::min(kBlockRows, last - first);
    Tensor code_memory = Tensor::uninitialized(DType::kInt8, {most, depth});
    Tensor sum_memory = Tensor::uninitialized(DType::kInt32, {most, columns});
    std::int8_t* const codes = code_memory.mutable_data<std::int8_t>().data();
    std::int32_t* const sums = sum_memory.mutable_data<std::int32_t>().data();
    float scales[kBlockRows];
    const kernels::EpilogueKernel finish = kernels::epilogue_kernel(options_.activation);
    for (std::int64_t row = first; row < last; row += most) {
      const std::int64_t rows = std::min(most, last - row);
      const kernels::MutableRows y = operands.y.from(row);
      kernels::quantize_rows(rule_, operands.x.from(row), rows, depth, {codes, depth}, scales);
      kernels::multiply_exactly(context, {.rows = rows, .a = {codes, depth}, .c = {sums, columns}},
                                *operands.w);
      kernels::dequantize_sums({sums, columns}, rows, columns, scales, operands.w_scales, y);
      finish(operands.epilogue.from(row), y, rows, columns, y);
    }
  }

  DenseOptions options_;
  DensePositions at_;
  kernels::AbsMax rule_;
  std::shared_ptr<const PackedConstant> w_;
};

const OpFamily kQuantizedDenseFamily{
    "linear algebra",
    {define<QuantizedDense>(
        "QuantizedDense"_op,
        {.operands = {"x", "w", "w_scales", variadic("terms")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
