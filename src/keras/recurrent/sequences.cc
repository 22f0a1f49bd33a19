#include "keras/recurrent/sequences.h"

#include "ops/scan/scan_layout.h"

namespace fuseline::keras {
namespace {

ir::Type step_type(const Value* sequence) {
  const ir::Dims& dims = *sequence->type().shape;
  return ir::Type(dtype_of(sequence), ir::Dims(dims.begin() + 1, dims.end()));
}

}  // namespace

SequenceArguments sequence_arguments(const Call& call) {
  // Keras 2 has the initial states among the inputs.
  std::vector<Masked> given = call.argument(0, "sequences").tensors();
  FL_CHECK(!given.empty(), "expected a sequence, but found no input");
  const std::vector<Masked> states = call.argument(1, "initial_state").tensors();
  if (given.size() == 1) given.insert(given.end(), states.begin(), states.end());
  SequenceArguments arguments{.sequence = {given[0].value, mask_passed_on(call, given[0].mask)},
                              .step_mask = given[0].mask};
  for (std::size_t i = 1; i < given.size(); ++i) {
    arguments.initial_states.push_back(call.cast(given[i].value, call.dtype()));
  }
  // Keras 3 hands a layer its input's mask only if that input is its only tensor.
  if (call.release().at_least(3) && given.size() > 1 && !call.keywords().has("mask")) {
    arguments.step_mask = nullptr;
  }
  return arguments;
}

Value* merge_first_axes(const Emitter& emitter, Value* x) {
  FL_CHECK(rank_of(x) >= 2, "expected a batch of sequences, but found {}", x->type());
  std::vector<Value*> sizes = emitter.sizes(x);
  sizes[1] = emitter.mul(sizes[0], sizes[1]);
  sizes.erase(sizes.begin());
  return emitter.reshape_to(x, sizes);
}

Value* split_first_axis(const Emitter& emitter, Value* x, Value* like) {
  FL_CHECK(rank_of(x) >= 1, "expected a result for each step, but found a scalar");
  std::vector<Value*> sizes = emitter.sizes(x);
  sizes[0] = emitter.size(like, 1);
  sizes.insert(sizes.begin(), emitter.size(like, 0));
  return emitter.reshape_to(x, sizes);
}

Value* zero_state(const Call& call, std::int64_t units, Value* x) {
  std::vector<Value*> sizes;
  for (int axis = 1; axis < rank_of(x) - 1; ++axis) sizes.push_back(call.size(x, axis));
  sizes.push_back(call.int_scalar(units));
  return call.fill(sizes, call.scalar_like(0, x));
}

Steps run_steps(const Call& call, const Cell& cell, Value* x, Value* mask, const States& initial,
                MaskedOutput masked_output) {
  States carried = initial;
  const bool carries_output = mask != nullptr && masked_output == MaskedOutput::kPrevious;
  std::vector<Value*> sequences{x};
  if (mask != nullptr) {
    while (rank_of(mask) < rank_of(x)) mask = call.expand_dims(mask, -1);
    sequences.push_back(mask);
  }

  ir::Regions regions;
  ir::Region& body = *regions.emplace_back(std::make_unique<ir::Region>(call.graph()));
  const Call inside = call.inside(body);
  body.add_argument(ir::Type::scalar(DType::kInt32));
  States before;
  before.reserve(carried.size());
  for (const Value* state : carried) before.push_back(body.add_argument(state->type().layout()));
  // Only the step tells its output's width.
  Value* previous_output = carries_output ? body.add_argument(ir::Type(dtype_of(x))) : nullptr;
  auto [output, after] = cell.step(inside, body.add_argument(step_type(x)), before);
  if (carries_output) {
    carried.push_back(call.cast(zero_state(call, known_size(output, -1), x), dtype_of(output)));
    previous_output->set_type(carried.back()->type().layout());
    before.push_back(previous_output);
  }
  if (mask != nullptr) {
    Value* takes_step = body.add_argument(step_type(mask));
    if (carries_output) after.push_back(output);
    for (std::size_t i = 0; i < after.size(); ++i) {
      after[i] = inside.select(takes_step, after[i], before[i]);
    }
    output = masked_output == MaskedOutput::kZeros
                 ? inside.select(takes_step, output, inside.op("ZerosLike"_op, {output}))
                 : after[carries_output ? after.size() - 1 : 0];
  }
  ir::Operands results(after.begin(), after.end());
  results.emplace_back(output);
  body.set_results(results);

  const ops::ScanLayout layout{.states = std::ssize(carried),
                               .slice_shapes = ops::PartialShapes(sequences.size()),
                               .item_dtypes = {dtype_of(output)},
                               .item_shapes = {output->type().partial_shape()}};
  ir::Operands operands(2, call.size(x, 0));
  operands.insert(operands.end(), carried.begin(), carried.end());
  operands.insert(operands.end(), sequences.begin(), sequences.end());
  ir::Node& loop = call.node("Scan"_op, operands, layout.to_attrs(), std::move(regions));
  loop.set_name(call.scope() + "/while");
  return {loop.outputs().back(),
          {loop.outputs().begin(), loop.outputs().begin() + std::ssize(initial)}};
}

}  // namespace fuseline::keras
