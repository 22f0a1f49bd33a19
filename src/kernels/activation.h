#pragma once

#include <cstdint>
#include <string_view>

namespace fuseline::kernels {

// What a product or a recurrent cell can apply to its sums while they are in cache.
// Each gives NaN for NaN.
enum class Activation : std::uint8_t {
  kLinear,            // "linear"
  kRelu,              // "relu"
  kRelu6,             // "relu6"
  kLeakyRelu,         // "leaky_relu": x > 0 ? x : alpha * x
  kElu,               // "elu"
  kSelu,              // "selu"
  kSigmoid,           // "sigmoid"
  kTanh,              // "tanh"
  kSwish,             // "swish": x * sigmoid(x)
  kHardSigmoidFifth,  // "hard_sigmoid_fifth": clip(x / 5 + 0.5, 0, 1), as up to Keras 2
  kHardSigmoidSixth,  // "hard_sigmoid_sixth": clip(x / 6 + 0.5, 0, 1), as in Keras 3
  kGelu,              // "gelu": x (1 + erf(x / sqrt(2))) / 2
  kGeluTanh,          // "gelu_tanh": x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
};
inline constexpr int kActivationCount = static_cast<int>(Activation::kGeluTanh) + 1;

// The names above, which are how attributes spell an activation.
std::string_view to_string(Activation activation);
// Throws kInvalidArgument for any other name.
Activation parse_activation(std::string_view name);

}  // namespace fuseline::kernels
