// The recurrent layers. Each cell of a stack runs over the whole sequence in a loop of its own.
#include "keras/layers/axes.h"
#include "keras/recurrent/sequences.h"
#include "keras/tracer.h"

namespace fuseline::keras {
namespace {

Value* swap_first_axes(const Emitter& emitter, Value* x) { return move_axis(emitter, x, 0, 1); }

void add_cell_calls(const Call& call, std::vector<Call>& cells) {
  if (call.class_name() != "RNN" && call.class_name() != "StackedRNNCells") {
    return cells.push_back(call);
  }
  for (Layer& inner : call.layer().inner) {
    add_cell_calls(call.tracer().call_of_cell(call, inner), cells);
  }
}

class Recurrence {
 public:
  explicit Recurrence(const Call& call)
      : call_(call),
        given_(sequence_arguments(call)),
        is_time_major_(call.config().flag("time_major")),
        is_stateful_(call.config().flag("stateful")),
        zeroes_masked_(call.config().flag("zero_output_for_mask")),
        has_channels_first_(
            call.config().choice("data_format", {"channels_last", "channels_first"}) ==
            "channels_first") {
    call.config().ignore({"unroll"});
  }

  Outputs run() {
    std::vector<Call> cells;
    add_cell_calls(call_, cells);
    FL_CHECK(!cells.empty(), "expected a cell, but found none");
    Value* x = call_.cast(given_.sequence.value, call_.dtype());
    const int rank = 3 + Cell::form_of(cells[0]).spatial_axes;
    FL_CHECK(rank_of(x) == rank, "expected an input of rank {}, but found {}", rank, x->type());
    x = in_order_of_steps(has_channels_first_ ? move_axis(call_, x, 2, -1) : x);
    Value* mask = given_.step_mask;
    if (mask != nullptr) {
      if (rank_of(mask) == 3) mask = call_.squeeze(mask, -1);
      FL_CHECK(rank_of(mask) == 2, "expected a mask of steps, but found {}", mask->type());
      mask = in_order_of_steps(mask);
    }
    for (const Call& cell : cells) {
      x = naming_layer(cell.scope(), cell.layer().saved_class,
                       [&] { return run_cell(cell, x, mask); });
    }
    FL_CHECK(given_.initial_states.size() <= final_states_.size(),
             "expected {} initial states, but found {}", final_states_.size(),
             given_.initial_states.size());
    return outputs_from(x);
  }

 private:
  Value* in_order_of_steps(Value* x) const {
    if (!is_time_major_) x = swap_first_axes(call_, x);
    return call_.config().flag("go_backwards") ? call_.reverse(x, 0) : x;
  }

  Value* run_cell(const Call& call, Value* x, Value* mask) {
    const Cell cell(call, size_or_unknown(x, -1));
    FL_CHECK(rank_of(x) == 3 + cell.form().spatial_axes, "its input cannot be {}", x->type());
    x = call.cast(x, call.dtype());
    if (cell.form().spatial_axes > 0) {
      x = split_first_axis(call, cell.convolve_input(call, merge_first_axes(call, x)), x);
    }
    const bool is_supplied = cell.form().kind == Cell::Kind::kSupplied;
    States initial;
    std::vector<Value**> kept;
    for (int i = 0; i < cell.state_count(); ++i) {
      Value* zeros = zero_state(call, cell.state_sizes()[i], x);
      if (is_stateful_) {
        const std::optional<Shape> shape = zeros->type().static_shape();
        FL_CHECK(shape, "a stateful layer needs a fixed batch, but its state is {}", zeros->type());
        const std::string name = is_supplied ? fmt::format("state_{}", i) : i == 0 ? "h" : "c";
        kept.push_back(&call.tracer().state(call, name, *shape));
      }
      initial.push_back(is_stateful_ ? *kept.back() : zeros);
    }
    if (!given_.initial_states.empty()) take_given_states(call, initial);
    const Steps steps = run_steps(call, cell, x, mask, initial, masked_output(is_supplied));
    for (std::size_t i = 0; i < kept.size(); ++i) {
      *kept[i] = call.op("EnsureShape"_op, {steps.states[i]},
                         {{"shape", (*kept[i])->type().partial_shape()}});
    }
    final_states_.insert(final_states_.end(), steps.states.begin(), steps.states.end());
    return steps.outputs;
  }

  // From TensorFlow 2.1 until Keras 3, a stateful layer takes them only while its own are zeros.
  bool prefers_own_states() const {
    const Release& release = call_.release();
    if (!is_stateful_ || !release.is_tf_keras || !release.at_least(2, 2, 4)) return false;
    if (release.at_least(2, 3)) return true;
    fail(ErrorCode::kUnimplemented,
         "it is stateful and is given an initial_state, and the releases of TensorFlow that write "
         "2.2.4-tf differ in which of the two they use");
  }

  void take_given_states(const Call& call, States& states) const {
    const States& given = given_.initial_states;
    FL_CHECK(final_states_.size() + states.size() <= given.size(),
             "expected more initial states than the {} that it is given", given.size());
    Value* has_started = nullptr;
    if (prefers_own_states()) {
      Value* all = call.reshape(call.stack(states), {-1});
      has_started =
          call.reduce("Any"_op, call.op("NotEqual"_op, {all, call.scalar_like(0, all)}), {0});
    }
    for (std::size_t i = 0; i < states.size(); ++i) {
      Value* state = call.cast(given[final_states_.size() + i], call.dtype());
      if (has_channels_first_) state = move_axis(call, state, 1, -1);
      const std::int64_t units = size_or_unknown(state, -1);
      FL_CHECK(
          rank_of(state) == rank_of(states[i]) && (units < 0 || units == known_size(states[i], -1)),
          "expected an initial state like {}, but found {}", states[i]->type(), state->type());
      states[i] = has_started != nullptr ? call.select(has_started, states[i], state) : state;
    }
  }

  // The state and the previous output differ only before the first step, and not if that is zeros.
  // But a supplied cell's output need not be a state at all.
  MaskedOutput masked_output(bool is_supplied) const {
    if (zeroes_masked_) return MaskedOutput::kZeros;
    if (is_supplied) return MaskedOutput::kPrevious;
    const Release& release = call_.release();
    const bool starts_from_zeros = !is_stateful_ && given_.initial_states.empty();
    const bool keeps_output = release.at_least(2, 2, release.is_tf_keras ? 4 : 5);
    return keeps_output && !starts_from_zeros ? MaskedOutput::kPrevious : MaskedOutput::kState;
  }

  Outputs outputs_from(Value* steps) const {
    const auto laid_out = [&](Value* x, int channels) {
      return has_channels_first_ ? move_axis(call_, x, -1, channels) : x;
    };
    Outputs outputs;
    if (call_.config().flag("return_sequences")) {
      outputs.emplace_back(laid_out(is_time_major_ ? steps : swap_first_axes(call_, steps), 2),
                           given_.sequence.mask);
    } else {
      outputs.emplace_back(laid_out(call_.pick(steps, 0, -1), 1));
    }
    if (call_.config().flag("return_state")) {
      for (Value* state : final_states_) outputs.emplace_back(laid_out(state, 1));
    }
    return outputs;
  }

  const Call& call_;
  SequenceArguments given_;
  bool is_time_major_;
  bool is_stateful_;
  bool zeroes_masked_;
  bool has_channels_first_;
  States final_states_;
};

Outputs recurrent_layer(const Call& call) { return Recurrence(call).run(); }

// cell(x, states) gives the output, and then the new states.
Outputs lone_cell(const Call& call) {
  std::vector<Call> cells;
  add_cell_calls(call, cells);
  const std::vector<Masked> given = call.argument(1, "states").tensors();
  Outputs outputs{call.float_input().value};
  for (const Call& part : cells) {
    Value* x = part.cast(outputs[0].value, part.dtype());
    const Cell cell(part, size_or_unknown(x, -1));
    States states;
    for (std::size_t i = outputs.size() - 1;
         i < given.size() && std::ssize(states) < cell.state_count(); ++i) {
      states.push_back(part.cast(given[i].value, part.dtype()));
    }
    FL_CHECK(std::ssize(states) == cell.state_count() && cell.form().is_cell,
             "expected a cell with its states, but found {} states", given.size());
    const Cell::Step step = cell.step(part, x, states);
    outputs[0] = step.output;
    outputs.insert(outputs.end(), step.states.begin(), step.states.end());
  }
  return outputs;
}

template <FixedString kName>
LayerSpec recurrent_spec(Outputs (*emit)(const Call&)) {
  return {kName.view(), emit, [](const Config& config, const Release& release) {
            return Cell::weights_of(Cell::form_of(kName.view()), config, release);
          }};
}

}  // namespace

Family recurrent_layers() {
  return {"Recurrent",
          {recurrent_spec<"ConvLSTM1D">(recurrent_layer),
           recurrent_spec<"ConvLSTM2D">(recurrent_layer),
           recurrent_spec<"ConvLSTM3D">(recurrent_layer),
           recurrent_spec<"CuDNNGRU">(recurrent_layer),
           recurrent_spec<"CuDNNLSTM">(recurrent_layer),
           recurrent_spec<"GRU">(recurrent_layer),
           recurrent_spec<"GRUCell">(lone_cell),
           recurrent_spec<"LSTM">(recurrent_layer),
           recurrent_spec<"LSTMCell">(lone_cell),
           {"RNN", recurrent_layer},
           recurrent_spec<"SimpleRNN">(recurrent_layer),
           recurrent_spec<"SimpleRNNCell">(lone_cell),
           {"StackedRNNCells", lone_cell}}};
}

}  // namespace fuseline::keras
