#include "passes/rnn/gates.h"

#include <array>

#include "graph/pattern.h"
#include "passes/loops/columns.h"
#include "passes/loops/fills.h"

namespace fuseline::passes {
namespace {

using kernels::Activation;
using namespace ir::patterns;

// activation(scale * input + shift)
struct Activated {
  Activation activation;
  ir::Operand input;
  double scale = 1;
  double shift = 0;
};

bool is_float_scalar(const ir::Value& value) {
  const Tensor* constant = value.constant();
  return constant != nullptr && constant->dtype() == DType::kFloat32 && constant->size() == 1 &&
         constant->rank() <= 2;
}

Activated split_activation(ir::Operand value) {
  static const ir::Pattern relu6 = op("Relu6"_op, {any("x")});
  static const ir::Pattern sixth = either({relu6 / 6, relu6 * (1.0 / 6)});
  if (const ir::Match found = match(value, sixth)) {
    return {Activation::kHardSigmoidSixth, found["x"], 1, -3};
  }
  // Whatever slope the graph has ends up in the weights.
  if (const auto clip = as_clipped(value); clip && clip->low == 0 && clip->high == 1) {
    return {Activation::kHardSigmoidFifth, clip->input, 5, -2.5};
  }
  static constexpr std::array<std::pair<ops::OpId, Activation>, 6> kOps{{
      {"Sigmoid"_op, Activation::kSigmoid},
      {"Tanh"_op, Activation::kTanh},
      {"Relu"_op, Activation::kRelu},
      {"Relu6"_op, Activation::kRelu6},
      {"Elu"_op, Activation::kElu},
      {"Selu"_op, Activation::kSelu},
  }};
  for (const auto& [id, activation] : kOps) {
    if (const ir::Node* node = value->made_by(id)) return {activation, node->input()};
  }
  return {Activation::kLinear, value};
}

}  // namespace

Gate read_gate(ir::Operand value, const ir::Value* atom) {
  const std::int64_t width = matrix_width(value.value);
  // Gates that share an activation may be split after it.
  std::int64_t first_column = 0;
  while (value.value != atom) {
    const std::optional<ColumnSlice> slice = as_column_slice(value.value);
    if (!slice) break;
    first_column += slice->first;
    value = slice->whole;
  }
  const Activated activated =
      value.value == atom ? Activated{Activation::kLinear, value} : split_activation(value);
  Gate gate{activated.activation, {}};
  gate.sum.bias.assign(width, activated.shift);
  gate.sum.add(activated.input, first_column, Affine::Factors(width, activated.scale), atom);
  return gate;
}

bool is_symmetric(Activation activation) {
  return activation == Activation::kSigmoid || activation == Activation::kHardSigmoidFifth ||
         activation == Activation::kHardSigmoidSixth;
}

std::optional<Clipped> as_clipped(ir::Operand value) {
  static const ir::Pattern low = any("low").where(is_float_scalar, "a float32 constant");
  static const ir::Pattern high = any("high").where(is_float_scalar, "a float32 constant");
  static const ir::Pattern clip =
      either({op("ClipByValue"_op, {any("x"), low, high}), maximum(minimum(any("x"), high), low),
              minimum(maximum(any("x"), low), high)});
  const ir::Match found = match(value, clip);
  if (!found || matrix_width(found["x"].value) < 0) return std::nullopt;
  return Clipped{found["x"], found["low"]->constant()->item<float>(),
                 found["high"]->constant()->item<float>()};
}

ir::Operand complement_of(ir::Operand value) {
  const ir::Node* difference = value->made_by("Sub"_op);
  if (difference == nullptr) return {};
  const ir::Value* one = difference->operand(0).value;
  const bool is_one = one->type().rank() < 2 || one->type().dim(0).is(1) ||
                      provably_same_shape(one->type(), difference->operand(1)->type());
  return is_one && is_matrix_fill(one, 1, matrix_width(difference->operand(1).value))
             ? difference->operand(1)
             : ir::Operand();
}

}  // namespace fuseline::passes
