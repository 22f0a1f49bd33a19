// TensorFlow's block cells as it defines them, with every gate as an output. The passes turn their
// usual uses into DynamicLSTM and DynamicGRU, so these are plain rather than fast.

#include <algorithm>
#include <array>

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/linalg/product_operand.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/registry.h"

namespace fuseline::ops {
namespace {

using kernels::Activation;

// A step's input x and its state h, side by side.
class JoinedInput {
 public:
  JoinedInput(const Context& context, std::int64_t batch, std::int64_t width, std::int64_t units)
      : batch_(batch),
        width_(width),
        units_(units),
        joined_(context.allocate(DType::kFloat32, {batch, width + units})),
        rows_{joined_.mutable_data<float>().data(), width + units} {}

  void set_x(const float* x) const {
    kernels::copy_matrix(kernels::MatrixView::row_major(x, batch_, width_), rows_);
  }
  void set_h(const float* h) const {
    kernels::copy_matrix(kernels::MatrixView::row_major(h, batch_, units_), rows_.from(0, width_));
  }

  // Checks the weights of `gates` gates.
  void check(const Tensor& w, const Tensor& b, int gates) const {
    expect_shape(w, {width_ + units_, gates * units_}, "the weights");
    expect_shape(b, {gates * units_}, "the bias");
  }

  Tensor times(const Context& context, const kernels::PackedWeights& w, const Tensor& b,
               Activation activation) const {
    Tensor sums = context.allocate(DType::kFloat32, {batch_, w.columns()});
    kernels::multiply(context,
                      {.rows = batch_,
                       .a = rows_,
                       .epilogue = {.bias = {b.data<float>().data(), 0}, .activation = activation},
                       .c = {sums.mutable_data<float>().data(), w.columns()}},
                      w);
    return sums;
  }

 private:
  std::int64_t batch_;
  std::int64_t width_;
  std::int64_t units_;
  Tensor joined_;
  kernels::MutableRows rows_;
};

enum class LstmForm : std::uint8_t {
  kCell,        // LSTMBlockCell
  kSequence,    // BlockLSTM
  kSequenceV2,  // BlockLSTMV2: no forget bias, and the gates in the order i, f, c, o.
};

class BlockLstm final : public Op {
 public:
  BlockLstm(AttrReader& attrs, LstmForm form)
      : form_(form),
        first_(form == LstmForm::kCell ? 0 : 1),
        forget_bias_(form == LstmForm::kSequenceV2 ? 0 : attrs.get<float>("forget_bias", 1)),
        cell_clip_(attrs.get<float>("cell_clip", form == LstmForm::kSequenceV2 ? 0 : 3)),
        use_peephole_(attrs.get<bool>("use_peephole", false)) {}

  Types infer(const OperandTypes& in) const override {
    const Type& x = in[first_ + kX];
    if (x.dtype != DType::kFloat32 && x.dtype != DType::kFloat16) refuse_unsupported(x.dtype);
    const Dim columns = in[first_ + kBias].dim(0);
    Dims shape{x.dim(-2), columns.is_known() ? columns.value() / 4 : in[first_ + kOldC].dim(1)};
    if (form_ != LstmForm::kCell) shape.insert(shape.begin(), x.dim(0));
    return Types(kOutputs, Type(x.dtype, shape));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    const AxisMap::Label rows = map.label(In(first_ + kX), first_);
    for (const Operand state : {kOldC, kOldH}) map.mark(In(first_ + state), {rows});
    for (int i = 0; i < kOutputs; ++i) map.mark(Out(i), {rows, first_});
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    w_.lower_matrix(in, first_ + kWeights, packer);
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const Operands in = checked_operands(call);
    const std::int64_t batch = in[kOldC].dim(0);
    const std::int64_t units = in[kOldC].dim(1);
    const std::int64_t width = in[kX].shape().back();
    const std::int64_t steps = steps_to_run(call);
    const JoinedInput joined(context, batch, width, units);
    kernels::PackedWeights scratch;
    joined.check(in[kWeights], in[kBias], 4);
    const kernels::PackedWeights& w = w_.matrix(in[kWeights], scratch);

    Shape shape = in[kX].shape();
    shape[shape.rank() - 1] = units;
    for (int i = 0; i < kOutputs; ++i) call.output(i) = context.zeros(DType::kFloat32, shape);
    const float* c = in[kOldC].data<float>().data();
    const float* h = in[kOldH].data<float>().data();
    for (std::int64_t t = 0; t < steps && batch * units > 0; ++t) {
      Outputs out;
      for (int i = 0; i < kOutputs; ++i) {
        out[i] = &call.output(i).mutable_data<float>()[t * batch * units];
      }
      joined.set_x(in[kX].data<float>().data() + t * batch * width);
      joined.set_h(h);
      apply_gates(in, joined.times(context, w, in[kBias], Activation::kLinear), c, out);
      c = out[kC];
      h = out[kH];
    }
    for (int i = 0; i < kOutputs; ++i) {
      call.output(i) = cast(context, call.output(i), call[first_].dtype());
    }
  }

 private:
  enum Operand : std::uint8_t {
    kX,
    kOldC,
    kOldH,
    kWeights,
    kPeepI,
    kPeepF,
    kPeepO,
    kBias,
    kOperands
  };
  enum Output : std::uint8_t { kI, kC, kF, kO, kCandidate, kTanhC, kH, kOutputs };
  using Operands = std::array<Tensor, kOperands>;
  using Outputs = std::array<float*, kOutputs>;

  Operands checked_operands(const Call& call) const {
    Operands in;
    for (int i = 0; i < kOperands; ++i) {
      expect_dtype(call[first_ + i], call[first_].dtype(), "every operand");
      in[i] = cast(call.context(), call[first_ + i], DType::kFloat32);
    }
    expect_rank(in[kX], 2 + first_, "the input");
    expect_rank(in[kOldC], 2, "the state c");
    const Shape state{in[kX].dim(first_), in[kOldC].dim(1)};
    expect_shape(in[kOldC], state, "the state c");
    expect_shape(in[kOldH], state, "the state h");
    if (use_peephole_) {
      for (const Operand i : {kPeepI, kPeepF, kPeepO})
        expect_shape(in[i], {state[1]}, "a peephole");
    }
    return in;
  }

  std::int64_t steps_to_run(const Call& call) const {
    if (form_ == LstmForm::kCell) return 1;
    expect_rank(call[0], 0, "seq_len_max");
    const std::int64_t steps = to_int(call[0]);
    FL_CHECK(steps >= 0 && steps <= call[1].dim(0), "seq_len_max must be in [0, {}], but is {}",
             call[1].dim(0), steps);
    return steps;
  }

  void apply_gates(const Operands& in, const Tensor& sums, const float* old_c,
                   const Outputs& out) const {
    const std::int64_t units = in[kOldC].dim(1);
    const std::int64_t size = in[kOldC].size();
    // One gate: its share of the sums, plus a constant and a peephole onto `c`, activated.
    const auto gate = [&](Output to, int position, float bias, Operand peephole, const float* c) {
      for (std::int64_t i = 0; i < size; ++i) {
        out[to][i] = sums.data<float>()[(i / units * 4 + position) * units + i % units] + bias;
        if (use_peephole_ && c != nullptr)
          out[to][i] += c[i] * in[peephole].data<float>()[i % units];
      }
      const Activation activation = to == kCandidate ? Activation::kTanh : Activation::kSigmoid;
      kernels::activate(activation, out[to], size);
    };
    const bool is_v2 = form_ == LstmForm::kSequenceV2;
    gate(kI, 0, 0, kPeepI, old_c);
    gate(kF, is_v2 ? 1 : 2, forget_bias_, kPeepF, old_c);
    gate(kCandidate, is_v2 ? 2 : 1, 0, kPeepI, nullptr);
    for (std::int64_t i = 0; i < size; ++i) {
      const float c = out[kI][i] * out[kCandidate][i] + out[kF][i] * old_c[i];
      out[kC][i] = out[kTanhC][i] = cell_clip_ > 0 ? std::clamp(c, -cell_clip_, cell_clip_) : c;
    }
    gate(kO, 3, 0, kPeepO, out[kC]);
    kernels::activate(Activation::kTanh, out[kTanhC], size);
    for (std::int64_t i = 0; i < size; ++i) out[kH][i] = out[kO][i] * out[kTanhC][i];
  }

  LstmForm form_;
  int first_;  // Where x is: a sequence's length comes before it.
  float forget_bias_;
  float cell_clip_;
  bool use_peephole_;
  ProductOperand w_;
};

class GruBlockCell final : public Op {
 public:
  Types infer(const OperandTypes& in) const override {
    if (in[kX].dtype != DType::kFloat32) refuse_unsupported(in[kX].dtype);
    const Dims shape{in[kX].dim(0), merge(in[kOldH].dim(1), in[kCandidateBias].dim(0))};
    return Types(kOutputs, Type(DType::kFloat32, shape));
  }

  void map_axes(const OperandTypes& /*in*/, AxisMap& map) const override {
    for (int i = 0; i < kOutputs; ++i) map.keep(In(kX), 0, Out(i), 0);
    map.keep(In(kOldH), 0, Out(), 0);
  }

  void lower(const OperandTypes& in, WeightPacker& packer) override {
    gate_weights_.lower_matrix(in, kGateWeights, packer);
    candidate_weights_.lower_matrix(in, kCandidateWeights, packer);
  }

  void run(Call& call) const override {
    const Context& context = call.context();
    const Tensor& x = call[kX];
    expect_rank(x, 2, "the input");
    expect_rank(call[kOldH], 2, "the state");
    const std::int64_t units = call[kOldH].dim(1);
    const Shape shape{x.dim(0), units};
    expect_shape(call[kOldH], shape, "the state");
    const std::span<const float> old_h = call[kOldH].data<float>();
    const JoinedInput joined(context, x.dim(0), x.dim(1), units);
    const auto layer = [&](const ProductOperand& weights, const Tensor& w, const Tensor& b,
                           int gates, Activation activation) {
      kernels::PackedWeights scratch;
      joined.check(w, b, gates);
      return joined.times(context, weights.matrix(w, scratch), b, activation);
    };

    joined.set_x(x.data<float>().data());
    joined.set_h(old_h.data());
    const Tensor gates =
        layer(gate_weights_, call[kGateWeights], call[kGateBias], 2, Activation::kSigmoid);
    const std::span<float> r = call.allocate(kR, DType::kFloat32, shape).mutable_data<float>();
    const std::span<float> u = call.allocate(kU, DType::kFloat32, shape).mutable_data<float>();
    const std::span<float> h = call.allocate(kH, DType::kFloat32, shape).mutable_data<float>();
    for (std::int64_t i = 0; i < std::ssize(h); ++i) {
      r[i] = gates.data<float>()[i + i / units * units];
      u[i] = gates.data<float>()[i + i / units * units + units];
      h[i] = r[i] * old_h[i];
    }
    joined.set_h(h.data());
    call.output(kC) = layer(candidate_weights_, call[kCandidateWeights], call[kCandidateBias], 1,
                            Activation::kTanh);
    const std::span<const float> c = call.output(kC).data<float>();
    for (std::size_t i = 0; i < h.size(); ++i) h[i] = u[i] * (old_h[i] - c[i]) + c[i];
  }

 private:
  enum Operand : std::uint8_t {
    kX,
    kOldH,
    kGateWeights,
    kCandidateWeights,
    kGateBias,
    kCandidateBias
  };
  enum Output : std::uint8_t { kR, kU, kC, kH, kOutputs };

  ProductOperand gate_weights_;
  ProductOperand candidate_weights_;
};

constexpr OperandSpecs kBlockLstmOperands{"seq_len_max", "x",   "cs_prev", "h_prev", "w",
                                          "wci",         "wcf", "wco",     "b"};

const OpFamily kBlockCellsFamily{
    "recurrent",
    {define<BlockLstm, LstmForm::kCell>(
         "LSTMBlockCell"_op,
         {.operands = {"x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b"}}),
     define<BlockLstm, LstmForm::kSequence>("BlockLSTM"_op, {.operands = kBlockLstmOperands}),
     define<BlockLstm, LstmForm::kSequenceV2>("BlockLSTMV2"_op, {.operands = kBlockLstmOperands}),
     define<GruBlockCell>("GRUBlockCell"_op,
                          {.operands = {"x", "h_prev", "w_ru", "w_c", "b_ru", "b_c"}})}};

}  // namespace
}  // namespace fuseline::ops
