#include "keras/quantization.h"

#include <algorithm>
#include <ranges>

#include "core/check.h"
#include "core/messages.h"
#include "ops/linalg/einsum_equation.h"

namespace fuseline::keras {
namespace {

constexpr std::string_view kFromPolicy = "_from_";
constexpr double kCodeLimit = 127;
constexpr double kQuantizerEpsilon = 1e-7;

void check_mode(const Datum& dtype) {
  if (const Datum& policies = dtype["config"]["policy_map"]; policies.is_dict())
    std::ranges::for_each(policies.items(), check_mode);
  const std::string policy = policy_name(dtype);
  const std::size_t end = policy.find(kFromPolicy);
  if (end != std::string::npos && policy.substr(0, end) != "int8") {
    fail(ErrorCode::kUnimplemented, "it is quantized in the mode {}, and only int8 is supported",
         printable(policy.substr(0, end)));
  }
}

bool is_default_quantizer(const Datum& quantizer) {
  const Datum& config = quantizer["config"];
  return quantizer.class_name() == "AbsMaxQuantizer" && config["value_range"].is_list() &&
         config["value_range"].integers() == Ints{-127, 127} && config["epsilon"].is_number() &&
         config["epsilon"].number() == kQuantizerEpsilon && config["output_dtype"].is_text() &&
         config["output_dtype"].text() == "int8";
}

bool is_matrix_product(const ops::EinsumEquation::Axes& axes) {
  const ops::Labels& of_kernel = axes.operands[1];
  ops::Labels labels = axes.operands[0];
  if (labels.size() < 2 || of_kernel.size() != 2 || labels.back() != of_kernel[0]) return false;
  labels.back() = of_kernel[1];
  return labels == axes.result;
}

std::string scales_name(std::string_view name) { return fmt::format("{}_scale", name); }

}  // namespace

std::string policy_name(const Datum& dtype) {
  const Datum& config = dtype["config"];
  if (config["mode"].is_text() && config["source_name"].is_text())
    return fmt::format("{}{}{}", config["mode"].text(), kFromPolicy, config["source_name"].text());
  const Datum& name = dtype.is_dict() ? config["name"] : dtype;
  return name.is_text() ? name.text() : "";
}

bool is_quantized(const Config& config) {
  return policy_name(config.get("dtype")).find(kFromPolicy) != std::string::npos;
}

void check_quantization(const Config& config) {
  check_mode(config.get("dtype"));
  const Datum& settings = config.get("quantization_config");
  if (!settings.is_none() && !is_default_quantizer(settings["config"]["activation_quantizer"])) {
    fail(ErrorCode::kUnimplemented,
         "it is quantized with an activation_quantizer other than the default");
  }
}

WeightSpecs kernel_weights(const Config& config, bool has_bias) {
  const bool has_scales = is_quantized(config);
  return {{.name = "kernel", .is_trainable = !has_scales},
          {"bias", has_bias},
          {.name = "kernel_scale", .is_present = has_scales, .is_trainable = false}};
}

Value* int8_weight(const Call& call, std::string_view name, const Ints& shape) {
  Value* weight = call.weight(name, shape);
  if (dtype_of(weight) != DType::kInt8) {
    fail(ErrorCode::kDataLoss, "expected the quantized weight {} to be int8, but found {}", name,
         dtype_of(weight));
  }
  return weight;
}

Value* times_kernel(const Call& call, const std::string& equation, Value* x, std::string_view name,
                    const Ints& shape) {
  const ir::Attrs attrs{{"equation", equation}};
  const Tensor stored_scales = call.find_weight(scales_name(name));
  if (!is_quantized(call.config()) && !stored_scales.defined())
    return call.op("Einsum"_op, {x, call.weight(name, shape)}, attrs);
  Value* kernel = int8_weight(call, name, shape);
  const auto axes = ops::EinsumEquation(equation).label_axes({rank_of(x), rank_of(kernel)});
  FL_CHECK(axes.has_value(), "the equation {} does not fit its operands", printable(equation));
  Ints summed;
  const ops::Labels& of_x = axes->operands[0];
  for (int axis = 0; axis < rank_of(x); ++axis) {
    if (std::ranges::count(axes->result, of_x[axis]) == 0) summed.push_back(axis);
  }

  Value* top = call.reduce("Max"_op, call.op("Abs"_op, {x}), summed, /*keep_dims=*/true);
  Value* scales = call.div(call.scalar_like(kCodeLimit, x), call.add(top, kQuantizerEpsilon));
  Value* codes = call.cast(
      call.clip(call.op("Round"_op, {call.mul(x, scales)}), -kCodeLimit, kCodeLimit), DType::kInt8);
  Value* sums =
      is_matrix_product(*axes)
          ? call.op("BatchMatMulV2"_op, {codes, kernel}, {{"Tout", DType::kInt32}})
          : call.op("Einsum"_op,
                    {call.cast(codes, DType::kFloat32), call.cast(kernel, DType::kFloat32)}, attrs);

  // The scales go where their axes are in the result.
  ops::Labels rows = of_x;
  for (const std::int64_t axis : std::views::reverse(summed)) {
    scales = call.squeeze(scales, axis);
    rows.erase(rows.begin() + axis);
  }
  Ints order;
  Ints missing;
  for (int axis = 0; axis < std::ssize(axes->result); ++axis) {
    const auto row = std::ranges::find(rows, axes->result[axis]);
    row != rows.end() ? order.push_back(row - rows.begin()) : missing.push_back(axis);
  }
  if (!std::ranges::is_sorted(order)) scales = call.transpose(scales, order);
  for (const std::int64_t axis : missing) scales = call.expand_dims(scales, axis);
  Value* kernel_scales =
      call.weight(scales_name(name), Ints(stored_scales.defined() ? stored_scales.rank() : 0, -1));
  return call.div(call.cast(sums, dtype_of(x)), call.mul(scales, kernel_scales));
}

}  // namespace fuseline::keras
