// Bidirectional and TimeDistributed.
#include <array>

#include "keras/layers/axes.h"
#include "keras/recurrent/sequences.h"
#include "keras/tracer.h"

namespace fuseline::keras {
namespace {

Value* merge_directions(const Call& call, Value* forward, Value* backward) {
  const std::string_view mode = call.config().choice("merge_mode", {"concat", "sum", "mul", "ave"});
  if (mode == "concat") return call.concat({forward, backward}, -1);
  if (mode == "mul") return call.mul(forward, backward);
  Value* sum = call.add(forward, backward);
  return mode == "sum" ? sum : call.mul(sum, 0.5);
}

Outputs bidirectional(const Call& call) {
  const SequenceArguments given = sequence_arguments(call);
  const States& states = given.initial_states;
  FL_CHECK(states.size() % 2 == 0, "expected as many initial states for each direction");
  std::array<Outputs, 2> ways;
  for (std::size_t way = 0; way < 2; ++way) {
    Config keywords;
    if (given.step_mask != nullptr) keywords.set("mask", Datum::of_tensor(given.step_mask));
    Outputs inputs{given.sequence.value};
    const auto half = std::ssize(states) / 2;
    std::copy_n(states.begin() + (way == 0 ? 0 : half), half, std::back_inserter(inputs));
    ways[way] = call.tracer().call(call, call.layer().inner[way], {as_argument(inputs)}, keywords);
  }
  const Config& inner = call.layer().inner[0].config;
  const bool gives_sequences = inner.flag("return_sequences");
  Value* mask = gives_sequences ? given.sequence.mask : nullptr;
  Value* forward = ways[0][0].value;
  Value* backward = ways[1][0].value;
  if (gives_sequences) backward = call.reverse(backward, inner.flag("time_major") ? 0 : 1);
  Outputs outputs = call.config().has("merge_mode")
                        ? Outputs{{merge_directions(call, forward, backward), mask}}
                        : Outputs{{forward, mask}, {backward, mask}};
  for (const Outputs& way : ways) outputs.insert(outputs.end(), way.begin() + 1, way.end());
  return outputs;
}

// Only Keras 2 asks the inner layer.
Value* distributed_mask(const Call& call, const Masked& input, Value* inner_mask) {
  const Release& release = call.release();
  if (release.at_least(3) || !release.at_least(2, 1, 6)) return mask_passed_on(call, input.mask);
  if (inner_mask != nullptr) return split_first_axis(call, inner_mask, input.value);
  if (input.mask == nullptr || rank_of(input.mask) <= 2) return input.mask;
  return call.reduce("Any"_op, input.mask, axis_range(2, rank_of(input.mask)));
}

Outputs time_distributed(const Call& call) {
  Layer& inner = call.layer().inner[0];
  if (inner.holds_state()) fail(ErrorCode::kUnimplemented, "the layer in it is stateful");
  const std::vector<Masked> inputs = call.inputs();
  FL_CHECK(!inputs.empty(), "expected a sequence, but found no input");
  if (inner.class_name == "Dense" && rank_of(inputs[0].value) >= 3) {
    const Masked output = call.tracer().call(call, inner, {as_argument(inputs)})[0];
    return {{output.value, mask_passed_on(call, output.mask)}};
  }
  Outputs steps;
  for (const auto& [x, mask] : inputs) {
    const bool masks_within_steps = mask != nullptr && rank_of(mask) > 2;
    steps.emplace_back(merge_first_axes(call, x),
                       masks_within_steps ? merge_first_axes(call, mask) : nullptr);
  }
  Outputs outputs = call.tracer().call(call, inner, {as_argument(steps)});
  for (Masked& output : outputs) {
    output = {split_first_axis(call, output.value, inputs[0].value),
              distributed_mask(call, inputs[0], output.mask)};
  }
  return outputs;
}

}  // namespace

Family wrapper_layers() {
  return {"Wrappers", {{"Bidirectional", bidirectional}, {"TimeDistributed", time_distributed}}};
}

}  // namespace fuseline::keras
