#include "kernels/activation.h"

#include <array>

#include "core/check.h"

namespace fuseline::kernels {
namespace {

// In the order of the enumeration.
constexpr auto kNames = std::to_array<std::string_view>(
    {"linear", "relu", "relu6", "leaky_relu", "elu", "selu", "sigmoid", "tanh", "swish",
     "hard_sigmoid_fifth", "hard_sigmoid_sixth", "gelu", "gelu_tanh"});
static_assert(kNames.size() == kActivationCount);

}  // namespace

std::string_view to_string(Activation activation) {
  return kNames[static_cast<std::size_t>(activation)];
}

Activation parse_activation(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Activation>(i);
  }
  fail(ErrorCode::kInvalidArgument, "there is no activation called '{}'", name);
}

}  // namespace fuseline::kernels
