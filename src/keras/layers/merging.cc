// Layers that merge a list of tensors. Up to Keras 2 a step of the result is masked if it is in any
// input. Since 3.4 it must be in all of them, and a masked input may be left out of the result.
#include <algorithm>

#include "core/check.h"
#include "keras/inputs.h"
#include "keras/layers/axes.h"
#include "keras/layers/products.h"
#include "keras/layers/promotion.h"
#include "keras/tracer.h"

namespace fuseline::keras {
namespace {

using MergedInputs = std::vector<Masked>;

bool keeps_step_of_any(const Call& call) { return call.release().at_least(3, 4); }

MergedInputs merged_inputs(const Call& call) {
  MergedInputs inputs = call.inputs();
  FL_CHECK(!inputs.empty(), "expected a list of tensors, found none");
  std::vector<Datum> operands;
  operands.reserve(inputs.size());
  for (const Masked& input : inputs) operands.push_back(Datum::of_tensor(input));
  const std::vector<Value*> values = promote(call, operands);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = {values[i], call.release().passes_masks_of_lists() ? inputs[i].mask : nullptr};
  }
  return inputs;
}

Value* merged_mask(const Call& call, const MergedInputs& inputs) {
  const bool is_any = keeps_step_of_any(call);
  Value* merged = nullptr;
  for (const Masked& input : inputs) {
    if (input.mask == nullptr && is_any) return nullptr;
    if (input.mask == nullptr || input.mask == merged) continue;
    merged = merged == nullptr
                 ? input.mask
                 : call.op(is_any ? "LogicalOr"_op : "LogicalAnd"_op, {merged, input.mask});
  }
  return merged;
}

// An input of a lower rank gets its new axes after the batch, and then its mask is not read.
MergedInputs of_one_rank(const Call& call, MergedInputs inputs) {
  int rank = 0;
  for (const Masked& input : inputs) rank = std::max(rank, rank_of(input.value));
  for (Masked& input : inputs) {
    while (rank_of(input.value) < rank) input = call.expand_dims(input.value, 1);
  }
  return inputs;
}

Masked fold(const Call& call, ir::OpId op) {
  const MergedInputs inputs = merged_inputs(call);
  Value* y = nullptr;
  for (const Masked& x : of_one_rank(call, inputs)) y = y ? call.op(op, {y, x.value}) : x.value;
  return {y, merged_mask(call, inputs)};
}

Value* unless_masked(const Call& call, const Masked& x, Value* otherwise) {
  return x.mask ? call.select(call.expand_dims(x.mask, -1), x.value, otherwise) : x.value;
}

Outputs add(const Call& call) { return {fold(call, "AddV2"_op)}; }

Outputs subtract(const Call& call) {
  FL_CHECK(call.inputs().size() == 2, "expected 2 inputs, found {}", call.inputs().size());
  return {fold(call, "Sub"_op)};
}

Outputs average(const Call& call) {
  const auto [total, mask] = fold(call, "AddV2"_op);
  Value* count = call.float_scalar(static_cast<double>(call.inputs().size()), call.dtype());
  return {{call.div(call.cast(total, call.dtype()), count), mask}};
}

Outputs multiply(const Call& call) {
  if (!keeps_step_of_any(call)) return {fold(call, "Mul"_op)};
  const MergedInputs inputs = merged_inputs(call);
  const MergedInputs factors = of_one_rank(call, inputs);
  Value* y = nullptr;
  for (const Masked& x : factors) {
    Value* factor = unless_masked(call, x, call.scalar_like(1, x.value));
    y = y ? call.mul(y, factor) : factor;
  }
  y = unless_masked(call, {y, merged_mask(call, factors)}, call.scalar_like(0, y));
  return {{y, merged_mask(call, inputs)}};
}

template <FixedString kOp>
Outputs extreme(const Call& call) {
  constexpr ir::OpId kExtreme = ir::OpId::of<kOp>();
  if (!keeps_step_of_any(call)) return {fold(call, kExtreme)};
  const MergedInputs inputs = merged_inputs(call);
  Masked y;
  for (const Masked& x : of_one_rank(call, inputs)) {
    if (y.value == nullptr) {
      y = x;
      continue;
    }
    Value* rival = unless_masked(call, x, y.value);
    y = {call.op(kExtreme, {unless_masked(call, y, rival), rival}), merged_mask(call, {y, x})};
  }
  return {{y.value, merged_mask(call, inputs)}};
}

Outputs concatenate_on(const Call& call, std::int64_t given_axis) {
  MergedInputs inputs = merged_inputs(call);
  const int rank = rank_of(inputs[0].value);
  const int axis = axis_in(given_axis, rank);
  std::vector<Value*> parts;
  int mask_rank = 0;
  for (auto& [x, mask] : inputs) {
    parts.push_back(x);
    if (mask != nullptr && rank_of(mask) == rank) {
      mask = call.reduce(keeps_step_of_any(call) ? "Any"_op : "All"_op, mask, {-1});
    }
    if (mask != nullptr) mask_rank = rank_of(mask);
  }
  Value* y = call.concat(parts, axis);
  if (axis >= mask_rank) return {{y, merged_mask(call, inputs)}};

  std::vector<Value*> masks;
  for (const auto& [x, mask] : inputs) {
    std::vector<Value*> sizes = call.sizes(x);
    sizes.resize(std::min<std::size_t>(sizes.size(), mask_rank));
    masks.push_back(mask ? mask : call.fill(sizes, call.constant(Tensor::scalar(true))));
  }
  return {{y, call.concat(masks, axis)}};
}

Outputs concatenate(const Call& call) {
  return concatenate_on(call, call.config().integer("axis", -1));
}

struct DotOperands {
  DotOperands(const Call& call, std::string_view axes_key) {
    const MergedInputs inputs = merged_inputs(call);
    FL_CHECK(inputs.size() == 2, "expected 2 inputs, found {}", inputs.size());
    const Ints axes = call.config().integers(axes_key);
    if (axes.empty() || axes.size() > 2) call.config().refuse(axes_key);
    a = inputs[0].value;
    b = inputs[1].value;
    a_axis = axis_in(axes.front(), rank_of(a));
    b_axis = axis_in(axes.back(), rank_of(b));
    if (a_axis == 0 || b_axis == 0) call.config().refuse(axes_key);
  }

  Value* a;
  Value* b;
  int a_axis;
  int b_axis;
};

// Two vectors give a vector of one element.
Value* batch_dot(const Call& call, const DotOperands& operands) {
  auto [a, b, a_axis, b_axis] = operands;
  const int a_rank = rank_of(a);
  const int b_rank = rank_of(b);
  if (a_rank > 3 || b_rank > 3) return contract(call, a, {a_axis}, b, {b_axis}, 1);
  Value* y =
      call.op("BatchMatMulV2"_op,
              {a_rank == 2 ? call.expand_dims(a, 1) : a, b_rank == 2 ? call.expand_dims(b, 2) : b},
              {{"adj_x", a_rank == 3 && a_axis == 1}, {"adj_y", b_axis == 2}});
  if (a_rank == 2) return call.squeeze(y, 1);
  return b_rank == 2 ? call.squeeze(y, 2) : y;
}

Outputs dot(const Call& call) {
  DotOperands operands(call, "axes");
  if (call.config().flag("normalize")) {
    const double least_norm = call.release().at_least(3) ? 1e-7 : 1e-6;
    operands.a = l2_normalize(call, operands.a, {operands.a_axis}, least_norm);
    operands.b = l2_normalize(call, operands.b, {operands.b_axis}, least_norm);
  }
  return {batch_dot(call, operands)};
}

Value* keras_1_cosine(const Call& call) {
  const DotOperands operands(call, "dot_axes");
  const auto with_itself = [&](Value* x) {
    DotOperands same = operands;
    same.a = same.b = x;
    return batch_dot(call, same);
  };
  Value* norms = call.op("Sqrt"_op, {call.mul(with_itself(operands.a), with_itself(operands.b))});
  Value* bounded = call.op("Maximum"_op, {norms, call.scalar_like(1e-7, norms)});
  return call.expand_dims(call.div(batch_dot(call, operands), bounded), 1);
}

// A Merge that starts a Sequential first runs each of its models on that one's share of the inputs.
// It does not see their masks.
Call with_branches_run(const Call& call) {
  if (!call.layer().has_branches()) return call;
  const Outputs inputs = call.inputs();
  const std::vector<TensorSpec> specs = inputs_of_branches(call.layer(), call.release());
  FL_CHECK(inputs.size() == specs.size(), "expected {} inputs, but found {}", specs.size(),
           inputs.size());
  Outputs results;
  for (Layer& branch : call.layer().inner) {
    Outputs share;
    for (const TensorSpec& own : inputs_of(branch, call.release())) {
      share.push_back(inputs[std::ranges::find(specs, own.key, &TensorSpec::key) - specs.begin()]);
    }
    results.emplace_back(call.tracer().call(call, branch, {as_argument(share)})[0].value);
  }
  return {call.tracer(), call.region(), call.layer(), call.scope(), {as_argument(results)}, {}};
}

Outputs keras_1_merge(const Call& outer) {
  const Call call = with_branches_run(outer);
  const Config& config = call.config();
  if (config.text("mode_type", "raw") != "raw") {
    fail(ErrorCode::kUnimplemented,
         "its mode is a Python function, and a model's code is never run. Rebuild the model with "
         "the standard merging layers");
  }
  // These are for a function's sake.
  config.ignore({"output_shape", "output_shape_type", "output_mask", "output_mask_type",
                 "arguments", "concat_axis", "dot_axes"});
  const std::string_view mode =
      config.choice("mode", {"sum", "mul", "ave", "max", "concat", "dot", "cos"});
  if (mode == "sum") return add(call);
  if (mode == "mul") return multiply(call);
  if (mode == "ave") return average(call);
  if (mode == "max") return {fold(call, "Maximum"_op)};
  if (mode == "concat") return concatenate_on(call, config.integer("concat_axis", -1));
  return {mode == "dot" ? batch_dot(call, DotOperands(call, "dot_axes")) : keras_1_cosine(call)};
}

// What FeatureSpace joins its features with.
Outputs feature_concatenation(const Call& call) { return {concatenate(call)[0].value}; }

}  // namespace

Family merging_layers() {
  return {"Merging",
          {{"Add", add},
           {"Average", average},
           {"Concatenate", concatenate},
           {"Dot", dot},
           {"Maximum", extreme<"Maximum">},
           {"Merge", keras_1_merge},
           {"Minimum", extreme<"Minimum">},
           {"Multiply", multiply},
           {"Subtract", subtract},
           {"TFDConcat", feature_concatenation}}};
}

}  // namespace fuseline::keras
