#pragma once

#include <string>
#include <vector>

#include "core/tensor_values.h"
#include "fuseline/session.h"
#include "fuzz/support/fixture.h"
#include "fuzz/support/target.h"
#include "records/examples/writer.h"

// Calling a model that a fuzzer has made.
namespace fuseline::fuzz {

// With one value for each feature.
inline std::string example_for(const Model& model) {
  records::ExampleWriter writer;
  for (const FeatureSpec& feature : model.features()) {
    if (feature.dtype == DType::kString) {
      writer.add_feature(feature.name,
                         Tensor::scalar<std::string_view>("a").data<std::string_view>());
    } else if (feature.dtype == DType::kInt64) {
      writer.add_feature(feature.name, Tensor::scalar<std::int64_t>(1).data<std::int64_t>());
    } else {
      writer.add_feature(feature.name, Tensor::scalar(0.5F).data<float>());
    }
  }
  std::string example;
  writer.finish(example);
  return example;
}

// A vector holds `size`, which suits ids, lengths and dense shapes. A matrix holds sparse indices.
// Undefined if the declared shape is large.
inline Tensor input_for(const TensorSpec& input, std::int64_t size, std::string_view text) {
  constexpr double kMostElements = 4096;
  Shape shape;
  double elements = 1;
  for (const std::int64_t declared : input.shape.value_or(std::vector<std::int64_t>{-1})) {
    shape.push_back(declared < 0 ? size : declared);
    elements *= static_cast<double>(shape.back());
  }
  if (!(elements <= kMostElements)) return {};
  const auto count = static_cast<std::size_t>(elements);
  if (input.dtype == DType::kString) {
    return Tensor::from<std::string_view>(std::vector(count, text), shape);
  }
  std::vector<std::int64_t> values(count, size);
  for (std::size_t i = 0; shape.rank() > 1 && i < count; ++i) values[i] = i / 2 % 2;
  return from_ints(input.dtype, shape, values);
}

inline void run_on_synthetic_inputs(const Model& model) {
  const std::string text = model.features().empty() ? "a b" : example_for(model);
  for (const std::int64_t size : {2, 0}) {
    attempt([&] {
      TensorMap inputs;
      for (const TensorSpec& input : model.inputs()) {
        const Tensor made = input_for(input, size, text);
        if (made.defined()) inputs.emplace(input.key, made);
      }
      model.session().run(inputs, {.timeout = kCallTimeout});
    });
  }
}

}  // namespace fuseline::fuzz
