#include "kernels/gru_cell.h"
#include "kernels/lstm_cell.h"
#include "kernels/simple_cell.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"
#include "ops/rnn/recurrent_layer.h"

namespace fuseline::ops {
namespace {

class DynamicLstm final : public RecurrentLayer {
 public:
  explicit DynamicLstm(AttrReader& attrs) : DynamicLstm(LstmOptions::read(attrs)) {}

 private:
  explicit DynamicLstm(const LstmOptions& options)
      : RecurrentLayer(options, options.positions(), {.gates = 4, .has_c = true}),
        options_(options) {}

  std::unique_ptr<kernels::Cell> make_cell(std::span<const Tensor> weights,
                                           const kernels::CellFormats& formats) const override {
    kernels::LstmWeights cell{
        .gates = matrix_of(weights[0]),
        .bias = weights[1].data<float>().data(),
        .input_projected = options_.input_projected,
        .forget_bias = options_.forget_bias,
        .cell_clip = options_.cell_clip,
        .projection_clip = options_.projection_clip,
        .activations = {options_.gate_activation, options_.candidate_activation,
                        options_.output_activation},
        .formats = formats};
    if (options_.has_peepholes) {
      expect_shape(weights[2], {3, cell.gates.columns / 4}, "the peepholes");
      cell.peepholes = weights[2].data<float>().data();
    }
    if (options_.has_projection) cell.projection = matrix_of(weights.back());
    return std::make_unique<kernels::LstmCell>(cell);
  }

  LstmOptions options_;
};

class DynamicGru final : public RecurrentLayer {
 public:
  explicit DynamicGru(AttrReader& attrs) : DynamicGru(GruOptions::read(attrs)) {}

 private:
  explicit DynamicGru(const GruOptions& options)
      : RecurrentLayer(options, options.positions(), {.gates = 3, .has_c = false}),
        options_(options) {}

  std::unique_ptr<kernels::Cell> make_cell(std::span<const Tensor> weights,
                                           const kernels::CellFormats& formats) const override {
    kernels::GruWeights cell{
        .gates = matrix_of(weights[0]),
        .bias = weights[1].data<float>().data(),
        .input_projected = options_.input_projected,
        .reset_after = options_.reset_after,
        .update_admits = options_.update_admits,
        .activations = {options_.gate_activation, options_.candidate_activation},
        .formats = formats};
    if (options_.has_recurrent_bias) {
      expect_shape(weights[2], weights[1].shape(), "the recurrent bias");
      cell.recurrent_bias = weights[2].data<float>().data();
    }
    return std::make_unique<kernels::GruCell>(cell);
  }

  GruOptions options_;
};

class DynamicRnn final : public RecurrentLayer {
 public:
  explicit DynamicRnn(AttrReader& attrs) : DynamicRnn(SimpleRnnOptions::read(attrs)) {}

 private:
  explicit DynamicRnn(const SimpleRnnOptions& options)
      : RecurrentLayer(options, options.positions(), {.gates = 1, .has_c = false}),
        options_(options) {}

  std::unique_ptr<kernels::Cell> make_cell(std::span<const Tensor> weights,
                                           const kernels::CellFormats& formats) const override {
    return std::make_unique<kernels::SimpleCell>(
        kernels::SimpleWeights{.matrix = matrix_of(weights[0]),
                               .bias = weights[1].data<float>().data(),
                               .input_projected = options_.input_projected,
                               .activation = options_.candidate_activation,
                               .formats = formats});
  }

  SimpleRnnOptions options_;
};

const OpFamily kDynamicRnnFamily{
    "recurrent",
    {define<DynamicLstm>(
         "DynamicLSTM"_op,
         {.operands = {"x", "w", "b", variadic("optional")}, .internal = true, .fused = true}),
     define<DynamicGru>(
         "DynamicGRU"_op,
         {.operands = {"x", "w", "b", variadic("optional")}, .internal = true, .fused = true}),
     define<DynamicRnn>(
         "DynamicRNN"_op,
         {.operands = {"x", "w", "b", variadic("optional")}, .internal = true, .fused = true})}};

}  // namespace
}  // namespace fuseline::ops
