// cuDNN's ops, which are a whole stack of layers: each cell of one becomes a fused layer.

#include <algorithm>
#include <utility>

#include "ops/math/cast.h"
#include "ops/rnn/cudnn_layout.h"
#include "passes/loops/fills.h"
#include "passes/loops/trip_count.h"
#include "passes/rnn/checked_steps.h"
#include "passes/rnn/layer_rules.h"
#include "passes/rnn/rnn_passes.h"

namespace fuseline::passes {
namespace {

using ops::CudnnOptions;

std::string_view pass_for(CudnnOptions::Mode mode) {
  if (mode == CudnnOptions::Mode::kLstm) return kLstmPassName;
  return mode == CudnnOptions::Mode::kGru ? kGruPassName : kSimpleRnnPassName;
}

CudnnOptions cudnn_options(const ir::Node& stack) {
  ops::AttrReader attrs(stack.attrs());
  return CudnnOptions::read(attrs);
}

class CudnnStack {
 public:
  CudnnStack(ir::Node& stack, Rewriter& rewriter)
      : stack_(stack),
        rewriter_(rewriter),
        options_(cudnn_options(stack)),
        time_major_(stack.attrs().get<bool>("time_major")),
        time_axis_(time_major_ ? 0 : 1),
        x_(stack.operand("input"_in)),
        h_(stack.operand("input_h"_in)),
        c_(options_.mode == CudnnOptions::Mode::kLstm ? stack.operand("input_c"_in)
                                                      : ir::Operand()),
        params_(stack.operand("params"_in)),
        dtype_(x_->type().dtype) {}

  // Why it cannot be fused; empty if it can.
  std::string check() {
    if (params_->constant() == nullptr) return "the parameters are not constant";
    if (!has_state_shape(h_) || (c_ && !has_state_shape(c_)) || x_->type().rank() != 3 ||
        params_->type().dtype != dtype_) {
      return "the sizes of the states are not known";
    }
    const auto outputs = stack_.outputs();
    if (std::any_of(outputs.begin() + (c_ ? 3 : 2), outputs.end(),
                    [](const ir::Value* output) { return !output->uses().empty(); })) {
      return "the space for the gradient is read";
    }
    const std::int64_t cells = h_->type().dim(time_axis_).value();
    const std::int64_t layers = cells / options_.directions;
    if (layers > 1 && stack_.attrs().get<bool>("is_training") &&
        stack_.attrs().get<float>("dropout") > 0) {
      return "there is dropout between the layers";
    }
    try {
      const std::int64_t units = (c_ ? c_ : h_)->type().dim(2).value();
      layout_.emplace(options_, layers, units, input_width(layers, units));
    } catch (const Error& error) {
      return error.what();
    }
    const bool fits = layout_->cell_count() == cells &&
                      h_->type().dim(2).is(layout_->output_width()) &&
                      params_->constant()->shape() == Shape{layout_->size()};
    return fits ? "" : "the parameters do not fit the states";
  }

  void fuse() {
    const Context context;
    const Tensor params = ops::cast(context, *params_->constant(), DType::kFloat32);
    const ir::Operand lengths = lengths_to_keep();
    const ir::Operands initial_h = states_by_cell(h_);
    const ir::Operands initial_c = states_by_cell(c_);
    ir::Operand sequence = converted(x_, DType::kFloat32);
    std::vector<ir::Node*> cells;
    for (std::int64_t i = 0; i < layout_->cell_count();) {
      ir::Operands sides;
      for (int direction = 0; direction < options_.directions; ++direction, ++i) {
        Layer layer = layer_of(layout_->cell(context, params, i));
        layer.x = sequence;
        layer.lengths = lengths;
        layer.initial_h = initial_h[i];
        layer.initial_c = initial_c[i];
        layer.sequence().reverse = direction == 1;
        sides.emplace_back(cells.emplace_back(&layer.build(rewriter_))->output(ops::kOutputH));
      }
      sequence = sides.size() == 1
                     ? sides[0]
                     : rewriter_.op("ConcatV2"_op, {sides[0], sides[1], rewriter_.int_scalar(2)});
    }

    ir::Operands outputs(stack_.output_count());
    outputs[0] = converted(sequence, dtype_);
    if (!stack_.output(1)->uses().empty()) outputs[1] = joined_states(cells, ops::kFinalH, h_);
    if (!stack_.output(2)->uses().empty()) outputs[2] = joined_states(cells, ops::kFinalC, c_);
    std::int64_t replaced = Rewriter::replace(stack_, outputs);
    for (ir::Node* cell : cells) finish_record(*cell, std::exchange(replaced, 0));
  }

 private:
  bool has_state_shape(ir::Operand state) const {
    const ir::Type& type = state->type();
    return type.dtype == dtype_ && type.rank() == 3 && type.dim(2).is_known() &&
           type.dim(time_axis_).is_known() &&
           provably_equal(type.dim(time_axis_), h_->type().dim(time_axis_));
  }

  // Where the type does not say, the number of parameters does. The fused layer checks it.
  std::int64_t input_width(std::int64_t layers, std::int64_t units) const {
    if (const ir::Dim width = x_->type().dim(2); width.is_known()) return width.value();
    if (options_.input != CudnnOptions::Input::kLinear) return units;
    const std::int64_t with_one = ops::CudnnLayout(options_, layers, units, 1).size();
    const std::int64_t for_each = ops::CudnnLayout(options_, layers, units, 2).size() - with_one;
    return 1 + (params_->constant()->size() - with_one) / for_each;
  }

  ir::Operand converted(ir::Operand value, DType dtype) const {
    if (value->type().dtype == dtype) return value;
    return {rewriter_.op("Cast"_op, {value}, {{"DstT", dtype}}), value.name};
  }

  // Keras gives every row the full length where it has no mask. Beside a ReverseSequence those
  // lengths stay, so that the layer can absorb it.
  ir::Operand lengths_to_keep() const {
    if (!stack_.is("CudnnRNNV3"_op)) return {};
    const ir::Operand lengths = stack_.operand("sequence_lengths"_in);
    const ir::Node* fill = lengths->made_by("Fill"_op);
    const bool are_full =
        fill != nullptr && lengths->type().rank() == 1 && is_batch(lengths->type().dim(0)) &&
        provably_equal(scalar_dim(fill->operand("value"_in).value), x_->type().dim(time_axis_));
    if (are_full) return x_->made_by("ReverseSequence"_op) != nullptr ? lengths : ir::Operand();
    checked_steps(rewriter_, lengths, x_, time_axis_);
    return lengths;
  }

  bool is_batch(ir::Dim size) const { return provably_equal(size, x_->type().dim(1 - time_axis_)); }

  // Null for zeros. Whatever its shape says, a state's elements go cell by cell.
  ir::Operands states_by_cell(ir::Operand state) const {
    const std::int64_t cells = layout_->cell_count();
    if (!state || (is_filled_with(state.value, 0) && is_batch(state->type().dim(1 - time_axis_)))) {
      return ir::Operands(cells);
    }
    ir::Operand whole = converted(state, DType::kFloat32);
    if (cells == 1) {
      return {{rewriter_.op("Squeeze"_op, {whole}, {{"squeeze_dims", ops::Ints{time_axis_}}}),
               state.name}};
    }
    if (!time_major_) {
      const ops::Ints sizes{cells, -1, state->type().dim(2).value()};
      whole = rewriter_.op("Reshape"_op, {whole, rewriter_.int_vector(sizes)});
    }
    ir::Operands states;
    for (ir::Value* one : rewriter_.node("Unpack"_op, {whole}, {{"num", cells}}).outputs()) {
      states.emplace_back(one, state.name);
    }
    return states;
  }

  ir::Operand joined_states(const std::vector<ir::Node*>& cells, int output,
                            ir::Operand like) const {
    ir::Operands states;
    for (const ir::Node* cell : cells) states.emplace_back(cell->output(output));
    if (states.size() == 1) {
      return converted(rewriter_.op("ExpandDims"_op, {states[0], rewriter_.int_scalar(time_axis_)}),
                       dtype_);
    }
    ir::Value* whole = rewriter_.op("Pack"_op, states);
    if (!time_major_) {
      const ops::Ints sizes{-1, std::ssize(cells), like->type().dim(2).value()};
      whole = rewriter_.op("Reshape"_op, {whole, rewriter_.int_vector(sizes)});
    }
    return converted(whole, dtype_);
  }

  Layer layer_of(const ops::CudnnCell& cell) const {
    const auto weights = [&](const Tensor& tensor) {
      return tensor.defined() ? ir::Operand(rewriter_.constant(tensor), params_.name)
                              : ir::Operand();
    };
    Layer layer;
    layer.options = cell.options;
    layer.sequence().time_major = layer.sequence().output_time_major = time_major_;
    layer.record.scope = layer_scope(stack_.name());
    layer.w = weights(cell.w);
    layer.b = weights(cell.b);
    layer.recurrent_bias = weights(cell.recurrent_bias);
    layer.projection = weights(cell.projection);
    return layer;
  }

  ir::Node& stack_;
  Rewriter& rewriter_;
  CudnnOptions options_;
  bool time_major_;
  int time_axis_;  // In a state, that of the cells.
  ir::Operand x_;
  ir::Operand h_;
  ir::Operand c_;  // Null unless it is an LSTM.
  ir::Operand params_;
  DType dtype_;
  std::optional<ops::CudnnLayout> layout_;
};

}  // namespace

bool fuse_cudnn_stack(ir::Node& node, Rewriter& rewriter, std::string_view pass_name) {
  if (!node.is_any({"CudnnRNN"_op, "CudnnRNNV2"_op, "CudnnRNNV3"_op})) return false;
  if (pass_for(cudnn_options(node).mode) != pass_name) return false;
  CudnnStack stack(node, rewriter);
  if (std::string miss = stack.check(); !miss.empty()) {
    return Rewriter::decline(node,
                             {std::string(pass_name), layer_scope(node.name()), std::move(miss)});
  }
  stack.fuse();
  return true;
}

}  // namespace fuseline::passes
