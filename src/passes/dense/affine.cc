#include "passes/dense/affine.h"

#include <algorithm>
#include <cmath>

#include "core/tensor_values.h"

namespace fuseline::passes {
namespace {

// Bias, centring, scaling and offset take four.
constexpr int kMostSteps = 8;
// A declared size must not make a load allocate without bound.
constexpr std::int64_t kMostChannels = std::int64_t{1} << 22U;
// Costs at most four of float32's 24 bits, for results of the size that normalisation gives.
constexpr double kLargestSmallShift = 16;

// Which operand is the constant, if the node is a step of an affine function of the other.
std::optional<int> constant_side(const ir::Node* node) {
  if (node == nullptr || node->operand_count() != 2) return std::nullopt;
  const bool either_side = node->is_any({"Mul"_op, "AddV2"_op, "Sub"_op});
  const bool is_bias =
      node->is("BiasAdd"_op) && node->attrs().get<std::string>("data_format") == "NHWC";
  if (!either_side && !is_bias && !node->is("RealDiv"_op)) return std::nullopt;
  if (node->output()->type().dtype != DType::kFloat32) return std::nullopt;
  if (node->operand(1)->constant() != nullptr) return 1;
  return either_side && node->operand(0)->constant() != nullptr ? std::optional(0) : std::nullopt;
}

// The steps that end in `value`, last first.
std::vector<const ir::Node*> steps_ending_in(const ir::Value* value) {
  std::vector<const ir::Node*> steps;
  while (const std::optional<int> side = constant_side(value->node())) {
    const bool is_shared = value->uses().size() > 1;
    if (!steps.empty() && (is_shared || value->region() != steps.front()->parent())) break;
    steps.push_back(value->node());
    if (steps.size() == kMostSteps) break;
    value = value->node()->operand(1 - *side).value;
  }
  return steps;
}

ir::Operand varying_operand(const ir::Node& step) {
  return step.operand(1 - *constant_side(&step));
}

bool all_of(const std::vector<double>& values, bool (*test)(double)) {
  return std::all_of(values.begin(), values.end(), test);
}

}  // namespace

bool ChannelAffine::scales() const {
  return !all_of(scale, [](double value) { return value == 1; });
}

bool ChannelAffine::shifts() const {
  return !all_of(shift, [](double value) { return value == 0; });
}

bool ChannelAffine::has_small_shift() const {
  return all_of(shift, [](double value) { return std::abs(value) <= kLargestSmallShift; });
}

std::optional<Shape> channels_of(const ir::Type& type, int axes) {
  if (type.dtype != DType::kFloat32 || axes < 1) return std::nullopt;
  Shape shape;
  for (int axis = -axes; axis < 0; ++axis) {
    const ir::Dim size = type.dim(axis);
    if (!size.is_known() || size.value() < 1 ||
        size.value() > kMostChannels / shape.element_count()) {
      return std::nullopt;
    }
    shape.push_back(size.value());
  }
  return shape;
}

std::vector<double> spread_over(const Tensor& constant, const Shape& channels, int rank) {
  Shape shape = constant.shape();
  while (shape.rank() > 0 && shape[0] == 1) shape.erase(0);
  const int extra = channels.rank() - shape.rank();
  if (constant.rank() > rank || extra < 0 || channels.slice(extra, channels.rank()) != shape)
    return {};
  std::vector<double> numbers = to_doubles(constant);
  numbers.resize(channels.element_count());
  for (std::size_t c = constant.size(); c < numbers.size(); ++c)
    numbers[c] = numbers[c - constant.size()];
  return numbers;
}

ir::Value* affine_source(const ir::Value& value) {
  const std::vector<const ir::Node*> steps = steps_ending_in(&value);
  return steps.empty() ? nullptr : varying_operand(*steps.back()).value;
}

std::optional<ChannelAffine> affine_ending_in(const ir::Value& value, int axes) {
  const std::vector<const ir::Node*> steps = steps_ending_in(&value);
  const std::optional<Shape> channels = channels_of(value.type(), axes);
  if (steps.empty() || !channels) return std::nullopt;
  const auto count = static_cast<std::size_t>(channels->element_count());
  ChannelAffine affine{{}, std::vector(count, 1.0), std::vector(count, 0.0)};

  for (const ir::Node* step : steps) {
    const int side = *constant_side(step);
    const Tensor& constant = *step->operand(side)->constant();
    const ir::Operand input = step->operand(1 - side);
    if (channels_of(input->type(), axes) != channels) break;
    const std::vector<double> numbers = spread_over(constant, *channels, input->type().rank());
    if (numbers.empty()) break;
    if (step->is("BiasAdd"_op) &&
        (input->type().rank() < 2 || constant.shape() != Shape{channels->back()}))
      break;

    const bool is_sub = step->is("Sub"_op);
    for (std::size_t c = 0; c < count; ++c) {
      const double number = numbers[c];
      if (step->is("Mul"_op)) {
        affine.scale[c] *= number;
      } else if (step->is("RealDiv"_op)) {
        affine.scale[c] /= number;
      } else {
        affine.shift[c] += affine.scale[c] * (is_sub && side == 1 ? -number : number);
        if (is_sub && side == 0) affine.scale[c] = -affine.scale[c];
      }
    }
    affine.input = input;
    ++affine.node_count;
  }
  // Far enough inside float32's range for products with weights to stay in it.
  const auto is_moderate = [](double number) { return std::abs(number) < 1e18; };
  if (!affine.input || !all_of(affine.scale, is_moderate) || !all_of(affine.shift, is_moderate)) {
    return std::nullopt;
  }
  return affine;
}

Tensor scaled_channels(const Tensor& values, const std::vector<double>& scale) {
  return mapped_channels(values, {{}, scale, std::vector(scale.size(), 0.0)});
}

Tensor mapped_channels(const Tensor& values, const ChannelAffine& affine) {
  Tensor out = values.clone();
  const std::span<float> all = out.mutable_data<float>();
  for (std::size_t first = 0; first < all.size(); first += affine.scale.size()) {
    for (std::size_t c = 0; c < affine.scale.size(); ++c) {
      all[first + c] = static_cast<float>(all[first + c] * affine.scale[c] + affine.shift[c]);
    }
  }
  return out;
}

Tensor float_vector(const std::vector<double>& values) {
  return from_doubles(DType::kFloat32, {static_cast<std::int64_t>(values.size())}, values);
}

}  // namespace fuseline::passes
