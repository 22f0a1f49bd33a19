// Between cuDNN's one vector of parameters and the matrices and biases that a checkpoint holds.
// Each op starts with the operands (layers, units, input width).

#include <algorithm>

#include "core/visit.h"
#include "ops/index_operands.h"
#include "ops/inference.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/rnn/cudnn_layout.h"

namespace fuseline::ops {
namespace {

class CudnnParamsOp : public Op {
 public:
  explicit CudnnParamsOp(AttrReader& attrs) : options_(CudnnOptions::read(attrs)) {}

  void map_axes(const OperandTypes& /*in*/, AxisMap& /*map*/) const override {}

 protected:
  static constexpr int kFirstValue = 3;

  static DType dtype_of_values(const OperandTypes& in) {
    if (!is_floating(in[kFirstValue].dtype)) refuse_unsupported(in[kFirstValue].dtype);
    return in[kFirstValue].dtype;
  }

  CudnnLayout layout_of(const Call& call) const {
    return {options_, scalar_int(call[0], "num_layers"), scalar_int(call[1], "num_units"),
            scalar_int(call[2], "input_size")};
  }

 private:
  CudnnOptions options_;
};

class CudnnParamsSize final : public CudnnParamsOp {
 public:
  explicit CudnnParamsSize(AttrReader& attrs)
      : CudnnParamsOp(attrs), dtype_(index_dtype(attrs, "S")) {}

  Types infer(const OperandTypes& /*in*/) const override { return only(Type::vector(dtype_, 1)); }

  void run(Call& call) const override {
    call.output() = index_vector(call.context(), dtype_, Ints{layout_of(call).size()});
  }

 private:
  DType dtype_;
};

class CudnnCanonicalToParams final : public CudnnParamsOp {
 public:
  using CudnnParamsOp::CudnnParamsOp;

  Types infer(const OperandTypes& in) const override {
    return only(Type::vector(dtype_of_values(in)));
  }

  void run(Call& call) const override {
    const CudnnLayout layout = layout_of(call);
    const int pieces = call.size() - kFirstValue;
    FL_CHECK(pieces - layout.bias_count() == layout.matrix_count(),
             "expected {} weights and {} biases, but found {} in all", layout.matrix_count(),
             layout.bias_count(), pieces);
    const DType dtype = call[kFirstValue].dtype();
    FL_CHECK(is_floating(dtype), "expected floating weights, but found {}", dtype);
    for (int i = 0; i < pieces; ++i) {
      const Tensor& piece = call[kFirstValue + i];
      expect_dtype(piece, dtype, "every weight and bias");
      FL_CHECK(piece.size() == layout.shape_of(i).element_count(),
               "expected the elements of {} as parameter {}, but found {}", layout.shape_of(i), i,
               piece.shape());
    }
    std::byte* next = call.allocate(0, dtype, {layout.size()}).mutable_bytes();
    for (int i = kFirstValue; i < call.size(); ++i) {
      next = std::copy_n(call[i].bytes(), call[i].byte_size(), next);
    }
  }
};

class CudnnParamsToCanonical final : public CudnnParamsOp {
 public:
  CudnnParamsToCanonical(AttrReader& attrs, int version)
      : CudnnParamsOp(attrs),
        matrices_(output_count(attrs, version == 1 ? "num_params" : "num_params_weights", 1)),
        biases_(version == 1 ? matrices_ : output_count(attrs, "num_params_biases", 1)) {}

  Types infer(const OperandTypes& in) const override {
    Types results(matrices_, Type::of_rank(dtype_of_values(in), 2));
    results.resize(matrices_ + biases_, Type::vector(dtype_of_values(in)));
    return results;
  }

  void run(Call& call) const override {
    const CudnnLayout layout = layout_of(call);
    FL_CHECK(matrices_ == layout.matrix_count() && biases_ == layout.bias_count(),
             "expected {} weights and {} biases, but {} and {} are asked for",
             layout.matrix_count(), layout.bias_count(), matrices_, biases_);
    const Tensor& params = call[kFirstValue];
    expect_shape(params, {layout.size()}, "params");
    std::int64_t offset = 0;
    for (int i = 0; i < matrices_ + biases_; ++i) {
      call.output(i) = params.view(offset, layout.shape_of(i));
      offset += call.output(i).size();
    }
  }

 private:
  int matrices_;
  int biases_;
};

constexpr OperandSpecs kCudnnParamsOperands{"num_layers", "num_units", "input_size", "params"};

const OpFamily kCudnnParamsFamily{
    "recurrent",
    {define<CudnnParamsSize>("CudnnRNNParamsSize"_op,
                             {.operands = {"num_layers", "num_units", "input_size"}}),
     define<CudnnCanonicalToParams>("CudnnRNNCanonicalToParams"_op,
                                    {.operands = {"num_layers", "num_units", "input_size",
                                                  variadic("weights"), variadic("biases")},
                                     .aliases = {"CudnnRNNCanonicalToParamsV2"}}),
     define<CudnnParamsToCanonical, 1>("CudnnRNNParamsToCanonical"_op,
                                       {.operands = kCudnnParamsOperands}),
     define<CudnnParamsToCanonical, 2>("CudnnRNNParamsToCanonicalV2"_op,
                                       {.operands = kCudnnParamsOperands})}};

}  // namespace
}  // namespace fuseline::ops
