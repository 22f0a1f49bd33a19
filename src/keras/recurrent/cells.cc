#include "keras/recurrent/cells.h"

#include <array>

#include "keras/layers/activation.h"
#include "keras/supplied.h"

namespace fuseline::keras {
namespace {

using Kind = Cell::Kind;

constexpr std::array<std::string_view, 3> kCellWeights{"kernel", "recurrent_kernel", "bias"};

int gate_count(Kind kind) {
  if (kind == Kind::kSimple) return 1;
  return kind == Kind::kGru ? 3 : 4;
}

// Keras 1 has weights for each gate, unless it is told to join them. Their letters as it saves
// them.
std::string_view separate_gates(const Cell::Form& form, const Config& config,
                                const Release& release) {
  const bool is_joined = config.text("consume_less", "cpu") == "gpu";
  if (release.major > 1 || is_joined || form.kind == Kind::kSimple) return "";
  return form.kind == Kind::kGru ? "zrh" : "icfo";
}

std::string weight_name(const Cell::Form& form, std::string_view name, char gate = 0) {
  const std::string whole = fmt::format("{}{}", form.is_cell || form.is_cudnn ? "" : "cell/", name);
  return gate == 0 ? whole : whole + "_" + gate;
}

Tensor int_tensor(const Ints& values) { return Tensor::vector<std::int64_t>(values); }

Tensor columns_of(const Tensor& matrix, std::int64_t first, std::int64_t count) {
  return computed("Slice"_op, {matrix, int_tensor({0, first}), int_tensor({-1, count})});
}

Tensor side_by_side(std::vector<Tensor> parts) {
  parts.push_back(Tensor::scalar<std::int32_t>(-1));
  return computed("ConcatV2"_op, parts);
}

// cuDNN reads the elements of each gate's block as those of the transposed block.
Tensor from_cudnn_layout(const Tensor& matrix, std::int64_t units) {
  std::vector<Tensor> blocks;
  for (std::int64_t first = 0; first < matrix.dim(1); first += units) {
    const Tensor block = columns_of(matrix, first, units).reshaped({units, matrix.dim(0)});
    blocks.push_back(computed("Transpose"_op, {block, int_tensor({1, 0})}));
  }
  return side_by_side(std::move(blocks));
}

// A convolution over one axis is one over two, of which the first has size 1.
Value* convolve(const Call& call, Value* x, Value* kernel, Ints strides, Ints dilations,
                std::string_view padding) {
  const bool has_one_axis = strides.size() == 1;
  for (Ints* window : {&strides, &dilations}) {
    window->insert(window->begin(), has_one_axis ? 2 : 1, 1);
    window->push_back(1);
  }
  Value* y = call.op(strides.size() == 5 ? "Conv3D"_op : "Conv2D"_op,
                     {has_one_axis ? call.expand_dims(x, 1) : x, kernel},
                     {{"strides", strides}, {"dilations", dilations}, {"padding", padding}});
  return has_one_axis ? call.squeeze(y, 1) : y;
}

Value* with_bias(const Call& call, Value* x, Value* bias) {
  return bias != nullptr ? call.op("BiasAdd"_op, {x, bias}) : x;
}

}  // namespace

Cell::Form Cell::form_of(std::string_view class_name) {
  static constexpr std::pair<std::string_view, Form> kForms[] = {
      {"SimpleRNN", {Kind::kSimple}},
      {"GRU", {Kind::kGru}},
      {"LSTM", {Kind::kLstm}},
      {"SimpleRNNCell", {.kind = Kind::kSimple, .is_cell = true}},
      {"GRUCell", {.kind = Kind::kGru, .is_cell = true}},
      {"LSTMCell", {.kind = Kind::kLstm, .is_cell = true}},
      {"CuDNNGRU", {.kind = Kind::kGru, .is_cudnn = true}},
      {"CuDNNLSTM", {.kind = Kind::kLstm, .is_cudnn = true}},
      {"ConvLSTM1D", {Kind::kLstm, 1}},
      {"ConvLSTM2D", {Kind::kLstm, 2}},
      {"ConvLSTM3D", {Kind::kLstm, 3}}};
  for (const auto& [name, form] : kForms) {
    if (name == class_name) return form;
  }
  fail(ErrorCode::kInvalidArgument, "expected a recurrent cell, but found {}", class_name);
}

WeightSpecs Cell::weights_of(const Form& form, const Config& config, const Release& release) {
  const std::string_view gates = separate_gates(form, config, release);
  WeightSpecs specs;
  for (const char gate : gates.empty() ? std::string(1, '\0') : std::string(gates)) {
    for (const std::string_view name : kCellWeights) {
      specs.push_back(
          {weight_name(form, name, gate), name != "bias" || config.flag("use_bias", true)});
    }
  }
  return specs;
}

Cell::Form Cell::form_of(const Call& call) {
  const LayerEntry* supplied = call.layer().supplied;
  if (supplied == nullptr) return form_of(call.class_name());
  FL_CHECK(supplied->state_sizes, "{}: it is used as a recurrent cell, so give it as one",
           supplied->label);
  return {.kind = Kind::kSupplied, .is_cell = true};
}

Cell::Cell(const Call& call, std::int64_t width) : form_(form_of(call)) {
  if (form_.kind == Kind::kSupplied) {
    state_sizes_ = call.layer().supplied->state_sizes(call);
    return;
  }
  read_settings(call);
  read_weights(call, width);
}

void Cell::read_settings(const Call& call) {
  const Config& config = call.config();
  units_ = config.size(form_.spatial_axes > 0 ? "filters" : "units");
  state_sizes_.assign(form_.kind == Kind::kLstm ? 2 : 1, units_);
  activation_ = form_.is_cudnn ? Datum::of_text("tanh") : config.get("activation");
  gate_activation_ =
      form_.is_cudnn ? Datum::of_text("sigmoid") : config.get("recurrent_activation");
  config.ignore({"unit_forget_bias", "implementation", "use_cudnn", "enable_caching_device"});
  for (const char* rate : {"dropout", "recurrent_dropout"}) {
    if (config.number(rate, 0) != 0 && call.training()) {
      fail(ErrorCode::kUnimplemented, "it is called with training=True, which turns its {} on",
           rate);
    }
  }
}

void Cell::read_weights(const Call& call, std::int64_t width) {
  const Config& config = call.config();
  const std::int64_t columns = units_ * gate_count(form_.kind);
  const bool has_separate_gates = !separate_gates(form_, config, call.release()).empty();
  const auto read = [&](std::string_view name, Ints shape) {
    if (!has_separate_gates) return call.weight_tensor(weight_name(form_, name), shape);
    shape.back() = units_;
    std::vector<Tensor> gates;
    for (const char gate : std::string_view(form_.kind == Kind::kGru ? "zrh" : "ifco")) {
      gates.push_back(call.weight_tensor(weight_name(form_, name, gate), shape));
    }
    return side_by_side(std::move(gates));
  };
  const auto read_kernel = [&](std::string_view name, std::int64_t rows) {
    Ints shape = form_.spatial_axes > 0 ? config.sizes("kernel_size", form_.spatial_axes) : Ints();
    shape.insert(shape.end(), {rows, columns});
    Tensor kernel = read(name, shape);
    if (form_.is_cudnn) return from_cudnn_layout(kernel, units_);
    if (form_.spatial_axes != 1) return kernel;
    return kernel.reshaped({1, kernel.dim(0), kernel.dim(1), kernel.dim(2)});
  };
  kernel_ = call.named_constant(read_kernel("kernel", width), "kernel");

  Tensor recurrent = read_kernel("recurrent_kernel", units_);
  const bool resets_after = form_.kind == Kind::kGru && config.flag("reset_after", form_.is_cudnn);
  if (form_.kind == Kind::kGru && !resets_after) {
    candidate_kernel_ =
        call.named_constant(columns_of(recurrent, 2 * units_, units_), "recurrent_kernel");
    recurrent = columns_of(recurrent, 0, 2 * units_);
  }
  recurrent_kernel_ = call.named_constant(recurrent, "recurrent_kernel");

  if (!config.flag("use_bias", true)) return;
  if (!form_.is_cudnn && !resets_after) {
    bias_ = call.named_constant(read("bias", {columns}), "bias");
    return;
  }
  const Tensor both = read("bias", form_.is_cudnn ? Ints{2 * columns} : Ints{2, columns});
  bias_ = call.named_constant(both.view(0, {columns}).clone(), "bias");
  recurrent_bias_ = call.named_constant(both.view(columns, {columns}).clone(), "bias");
}

Value* Cell::convolve_input(const Call& call, Value* x) const {
  const Config& config = call.config();
  const bool is_valid = config.choice("padding", {"valid", "same"}) == "valid";
  Value* sums =
      convolve(call, x, kernel_, config.sizes("strides", form_.spatial_axes, 1),
               config.sizes("dilation_rate", form_.spatial_axes, 1), is_valid ? "VALID" : "SAME");
  return with_bias(call, sums, bias_);
}

Value* Cell::input_share(const Call& call, Value* x) const {
  return form_.spatial_axes > 0 ? x : with_bias(call, call.project(x, kernel_), bias_);
}

Cell::Step Cell::step(const Call& call, Value* x, const States& states) const {
  if (form_.kind == Kind::kSupplied) {
    const States results = step_supplied_cell(call, x, states);
    return {results[0], {results.begin() + 1, results.end()}};
  }
  const States next = form_.kind == Kind::kLstm  ? lstm_step(call, x, states[0], states[1])
                      : form_.kind == Kind::kGru ? gru_step(call, x, states[0])
                                                 : simple_step(call, x, states[0]);
  return {next[0], next};
}

States Cell::simple_step(const Call& call, Value* x, Value* h) const {
  Value* sum = call.add(input_share(call, x), call.project(h, recurrent_kernel_));
  return {activate(call, activation_, sum)};
}

States Cell::gru_step(const Call& call, Value* x, Value* h) const {
  const bool resets_after = candidate_kernel_ == nullptr;
  const std::vector<Value*> of_x = call.split(input_share(call, x), 3, -1);
  const std::vector<Value*> of_h =
      call.split(with_bias(call, call.project(h, recurrent_kernel_), recurrent_bias_),
                 resets_after ? 3 : 2, -1);
  Value* update = activate(call, gate_activation_, call.add(of_x[0], of_h[0]));
  Value* reset = activate(call, gate_activation_, call.add(of_x[1], of_h[1]));
  Value* kept =
      resets_after ? call.mul(reset, of_h[2]) : call.project(call.mul(reset, h), candidate_kernel_);
  Value* candidate = activate(call, activation_, call.add(of_x[2], kept));
  Value* admitted = call.sub(call.scalar_like(1, update), update);
  return {call.add(call.mul(update, h), call.mul(admitted, candidate))};
}

States Cell::lstm_step(const Call& call, Value* x, Value* h, Value* c) const {
  const Ints ones(form_.spatial_axes, 1);
  Value* of_h = form_.spatial_axes > 0 ? convolve(call, h, recurrent_kernel_, ones, ones, "SAME")
                                       : call.project(h, recurrent_kernel_);
  const std::vector<Value*> sums =
      call.split(call.add(input_share(call, x), with_bias(call, of_h, recurrent_bias_)), 4, -1);
  const auto gate = [&](int index) { return activate(call, gate_activation_, sums[index]); };
  Value* kept = call.mul(gate(1), c);
  Value* candidate = activate(call, activation_, sums[2]);
  Value* next_c = call.add(kept, call.mul(gate(0), candidate));
  Value* squashed = activate(call, activation_, next_c);
  return {call.mul(gate(3), squashed), next_c};
}

}  // namespace fuseline::keras
