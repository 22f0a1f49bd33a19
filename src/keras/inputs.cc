#include "keras/inputs.h"

#include <algorithm>

#include "core/most_axes.h"
#include "keras/weights.h"

namespace fuseline::keras {
namespace {

Ints declared_shape(const Datum& saved) {
  FL_CHECK(std::ssize(saved.items()) <= kMostAxes, "its input has more than {} axes", kMostAxes);
  Ints shape;
  for (const Datum& size : saved.items()) {
    shape.push_back(size.is_none() ? -1 : size.integer());
    FL_CHECK(shape.back() >= -1 && std::in_range<std::int32_t>(shape.back()),
             "expected the shape of its input, but found {}", to_string(saved));
  }
  return shape;
}

// For a Sequential that was built by its first call, in a release that kept no note of that.
Ints shape_that_fits(const Layer& first, const Release& release) {
  const std::string& kind = first.class_name;
  if (kind == "Embedding") return {-1, -1};
  if (kind == "TextVectorization") return {-1, 1};
  if (kind == "Masking") return {-1, -1, -1};
  if (kind == "Bidirectional" || kind == "RNN" || kind == "StackedRNNCells") {
    if (!first.inner.empty()) return shape_that_fits(first.inner[0], release);
  }
  const WeightSpecs specs = weight_specs_of(first, release);
  const auto kernel = specs.empty() ? first.weights.end() : first.weights.find(specs[0].name);
  const Tensor weights = kernel != first.weights.end() ? kernel->second->get() : Tensor();
  const bool is_recurrent = specs.size() > 1 && specs[1].name.ends_with("recurrent_kernel");
  if (weights.rank() < 2 || !(is_recurrent || kind == "Dense" || kind.starts_with("Conv")) ||
      first.config.text("data_format", "") == "channels_first") {
    fail(ErrorCode::kUnimplemented, "the file does not give the shape of the model's input");
  }
  Ints shape(weights.rank() + (is_recurrent ? 1 : 0), -1);
  shape.back() = weights.dim(weights.rank() - 2);
  return shape;
}

DType input_dtype_of(const Layer& layer) {
  const std::string name = layer.config.text("input_dtype", layer.policy());
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) return DType::kFloat32;
  if (!is_numeric(*dtype) && dtype != DType::kBool && dtype != DType::kString) {
    fail(ErrorCode::kUnimplemented, "an input of {} is not supported", name);
  }
  return *dtype;
}

TensorSpec input_at(const Layer& layer, const Datum& built_shape, const Release& release) {
  return naming_layer(layer.name, layer.saved_class, [&] {
    const Datum& shape =
        layer.config.has("batch_shape") ? layer.config.get("batch_shape") : built_shape;
    const std::string name = layer.is_input() ? layer.name : layer.name + "_input";
    return TensorSpec{
        .key = name,
        .tensor_name = name + ":0",
        .dtype = input_dtype_of(layer),
        .shape = shape.is_list() ? declared_shape(shape) : shape_that_fits(layer, release)};
  });
}

std::vector<TensorSpec> declared_inputs(const Layer& model, const Datum& built_shape,
                                        const Release& release) {
  std::vector<TensorSpec> inputs;
  if (model.class_name == "Functional") {
    for (const auto& [key, source] : model.topology.inputs()) {
      inputs.push_back(input_at(model.inner[source.made_by.layer], {}, release));
      if (!key.empty()) inputs.back().key = key;
    }
    return inputs;
  }
  const Layer& first = model.inner[0];
  const Datum& shape = built_shape.is_list() ? built_shape : model.built_shape;
  if (first.has_branches()) return inputs_of_branches(first, release);
  if (!first.is_model()) return {input_at(first, shape, release)};
  inputs = declared_inputs(first, shape, release);
  if (inputs.size() == 1) {
    inputs[0].key = first.name + "_input";
    inputs[0].tensor_name = inputs[0].key + ":0";
  }
  return inputs;
}

}  // namespace

std::vector<TensorSpec> inputs_of(const Layer& model, const Release& release) {
  std::vector<TensorSpec> inputs = declared_inputs(model, {}, release);
  // Keras takes any batch, and a model that `fit` built has the training batch in its file.
  const bool takes_any_batch = !model.holds_state();
  for (TensorSpec& input : inputs) {
    if (takes_any_batch && !input.shape->empty()) input.shape->front() = -1;
    FL_CHECK(std::ranges::count(inputs, input.key, &TensorSpec::key) == 1,
             "two inputs are named '{}'", input.key);
  }
  return inputs;
}

std::vector<TensorSpec> inputs_of_branches(const Layer& merge, const Release& release) {
  std::vector<TensorSpec> inputs;
  for (const Layer& branch : merge.inner) {
    FL_CHECK(branch.is_model(), "expected models to merge, but found '{}'", branch.name);
    for (TensorSpec& input : declared_inputs(branch, {}, release)) {
      if (std::ranges::count(inputs, input.key, &TensorSpec::key) > 0) continue;
      inputs.push_back(std::move(input));
    }
  }
  return inputs;
}

Value* fitted_input(const Emitter& emitter, Value* given, Ints declared) {
  const auto rank = std::ssize(declared);
  Value* sizes = emitter.op("Shape"_op, {given});
  if (rank > 1 && declared.back() == 1) sizes = emitter.concat({sizes, emitter.int_vector({1})}, 0);
  sizes = emitter.op("StridedSlice"_op, {sizes, emitter.int_vector({0}), emitter.int_vector({rank}),
                                         emitter.int_vector({1})});
  // Layers go by a size of 1 and by the width of a step, and a state by the batch.
  for (std::int64_t axis = 1; axis < std::max<std::int64_t>(rank - 1, 2) && axis < rank; ++axis) {
    if (declared[axis] != 1) declared[axis] = -1;
  }
  return emitter.op("EnsureShape"_op, {emitter.op("Reshape"_op, {given, sizes})},
                    {{"shape", PartialShape(declared)}});
}

}  // namespace fuseline::keras
