// cuDNN's stack of layers, run as one fused layer after another. The passes make nodes of those, so
// that their weights are packed once; here that is done in each call.

#include "core/tensor_values.h"
#include "core/visit.h"
#include "ops/axis_map.h"
#include "ops/invoke.h"
#include "ops/lists/tensor_list.h"
#include "ops/math/cast.h"
#include "ops/operand_checks.h"
#include "ops/rnn/cudnn_layout.h"

namespace fuseline::ops {
namespace {

// What one cell reads and gives.
struct CellValues {
  Tensor sequence;
  Tensor h;
  Tensor c;
};

CellValues run_cell(Context& context, CudnnCell cell, const CellValues& in, const Tensor& lengths,
                    bool time_major, bool reverse) {
  std::vector<Tensor> operands{in.sequence, cell.w, cell.b,          lengths,
                               in.h,        in.c,   cell.projection, cell.recurrent_bias};
  std::erase_if(operands, [](const Tensor& operand) { return !operand.defined(); });
  OpId op = "DynamicRNN"_op;
  if (auto* lstm = std::get_if<LstmOptions>(&cell.options)) {
    op = "DynamicLSTM"_op;
    lstm->has_initial_c = true;
    lstm->has_projection = cell.projection.defined();
  } else if (auto* gru = std::get_if<GruOptions>(&cell.options)) {
    op = "DynamicGRU"_op;
    gru->has_recurrent_bias = true;
  }
  const auto attrs_of = [&](auto& options) {
    options.time_major = options.output_time_major = time_major;
    options.reverse = reverse;
    options.has_lengths = lengths.defined();
    options.has_initial_h = true;
    return options.to_attrs();
  };
  const std::vector<Tensor> out = invoke(op, context, operands, std::visit(attrs_of, cell.options));
  return {out[kOutputH], out[kFinalH], in.c.defined() ? out[kFinalC] : Tensor()};
}

class CudnnRnn final : public Op {
 public:
  CudnnRnn(AttrReader& attrs, int version)
      : version_(version),
        options_(CudnnOptions::read(attrs)),
        time_major_(attrs.get<bool>("time_major", true)),
        is_training_(attrs.get<bool>("is_training", true)),
        dropout_(attrs.get<float>("dropout", 0)) {}

  Types infer(const OperandTypes& in) const override {
    const DType dtype = in[kX].dtype;
    if (widened(dtype) != DType::kFloat32) refuse_unsupported(dtype);
    const Dim width = in[kH].dim(2);
    Types results{Type(dtype, Dims{in[kX].dim(0), in[kX].dim(1), width * Dim(options_.directions)}),
                  Type(dtype, in[kH].shape),
                  has_c() ? Type(dtype, in[kC].shape) : Type::scalar(dtype),
                  Type::vector(dtype, 0)};
    if (version_ > 1) results.push_back(Type::vector(DType::kInt8, 0));
    return results;
  }

  void map_axes(const OperandTypes& in, AxisMap& map) const override {
    if (!time_major_ && !in[kH].dim(1).is(1)) return;  // See by_cell().
    const AxisMap::Label rows = map.label(In(kX), batch_axis());
    for (int i = kX; i <= (has_c() ? kC : kH); ++i) {
      if (i != kX) map.mark(In(i), {rows, batch_axis()});
      map.mark(Out(i), {rows, batch_axis()});
    }
    if (version_ == 3) map.mark(In(kLengths), {rows});
  }

  void run(Call& call) const override {
    Context& context = call.context();
    const DType dtype = call[kX].dtype();
    const auto widen = [&](int i) {
      expect_dtype(call[i], dtype, "every operand");
      return cast(context, call[i], DType::kFloat32);
    };
    const CudnnLayout layout = checked_layout(call);
    const Tensor lengths = version_ == 3 ? checked_lengths(call) : Tensor();
    const Tensor params = widen(kParams);
    const Tensor h = by_cell(widen(kH));
    const Tensor c = has_c() ? by_cell(widen(kC)) : Tensor();

    Tensor sequence = widen(kX);
    std::vector<Tensor> final_h;
    std::vector<Tensor> final_c;
    for (std::int64_t i = 0; i < layout.cell_count();) {
      context.check_deadline();
      std::vector<Tensor> sides;
      for (int direction = 0; direction < options_.directions; ++direction, ++i) {
        const CellValues out = run_cell(context, layout.cell(context, params, i),
                                        {sequence, row_of(h, i), has_c() ? row_of(c, i) : Tensor()},
                                        lengths, time_major_, /*reverse=*/direction == 1);
        sides.push_back(out.sequence);
        final_h.push_back(out.h);
        final_c.push_back(out.c);
      }
      sides.push_back(Tensor::scalar<std::int32_t>(2));
      sequence = options_.directions == 1 ? sides[0] : invoke("ConcatV2"_op, context, sides)[0];
    }

    const auto stacked = [&](const std::vector<Tensor>& states, int like) {
      return cast(context, invoke("Pack"_op, context, states)[0], dtype)
          .reshaped(call[like].shape());
    };
    call.output(kX) = cast(context, sequence, dtype);
    call.output(kH) = stacked(final_h, kH);
    call.output(kC) = has_c() ? stacked(final_c, kC) : context.zeros(dtype, {});
    // What only the gradient reads.
    call.allocate(3, dtype, {0});
    if (version_ > 1) call.allocate(4, DType::kInt8, {0});
  }

 private:
  enum Operand : std::uint8_t {
    kX,
    kH,
    kC,
    kParams,
    kLengths
  };  // The first three are results too.

  bool has_c() const { return options_.mode == CudnnOptions::Mode::kLstm; }
  int batch_axis() const { return time_major_ ? 1 : 0; }

  // TensorFlow asks for a state of [batch, cells, width] beside a batch-major input, but hands it
  // to cuDNN as it is, which reads it cell by cell.
  Tensor by_cell(const Tensor& state) const {
    return time_major_ ? state : state.reshaped({state.dim(1), state.dim(0), state.dim(2)});
  }

  CudnnLayout checked_layout(const Call& call) const {
    expect_rank(call[kX], 3, "the input");
    expect_rank(call[kH], 3, "input_h");
    if (has_c()) expect_rank(call[kC], 3, "input_c");
    const std::int64_t layers = call[kH].dim(1 - batch_axis()) / options_.directions;
    const std::int64_t units = call[has_c() ? kC : kH].dim(2);
    const CudnnLayout layout(options_, layers, units, call[kX].dim(2));
    const auto state_shape = [&](std::int64_t width) {
      const std::int64_t batch = call[kX].dim(batch_axis());
      return time_major_ ? Shape{layout.cell_count(), batch, width}
                         : Shape{batch, layout.cell_count(), width};
    };
    expect_shape(call[kH], state_shape(layout.output_width()), "input_h");
    if (has_c()) expect_shape(call[kC], state_shape(units), "input_c");
    expect_shape(call[kParams], {layout.size()}, "params");
    if (is_training_ && dropout_ > 0 && layers > 1) {
      fail(ErrorCode::kUnimplemented,
           "dropout between cuDNN's layers is not supported; export the model with training=False");
    }
    return layout;
  }

  Tensor checked_lengths(const Call& call) const {
    const std::int64_t steps = call[kX].dim(1 - batch_axis());
    expect_shape(call[kLengths], {call[kX].dim(batch_axis())}, "sequence_lengths");
    for (const std::int64_t length : to_ints(call[kLengths])) {
      FL_CHECK(length >= 0 && length <= steps, "a sequence's length must be in [0, {}], but is {}",
               steps, length);
    }
    return call[kLengths];
  }

  int version_;
  CudnnOptions options_;
  bool time_major_;
  bool is_training_;
  float dropout_;
};

constexpr OperandSpecs kCudnnOperands{"input", "input_h", "input_c", "params"};

const OpFamily kCudnnRnnFamily{
    "recurrent",
    {define<CudnnRnn, 1>("CudnnRNN"_op, {.operands = kCudnnOperands}),
     define<CudnnRnn, 2>("CudnnRNNV2"_op, {.operands = kCudnnOperands}),
     define<CudnnRnn, 3>("CudnnRNNV3"_op, {.operands = {"input", "input_h", "input_c", "params",
                                                        "sequence_lengths"}})}};

}  // namespace
}  // namespace fuseline::ops
