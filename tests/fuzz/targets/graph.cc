// Parts: a graph file of any kind, and optionally a checkpoint's index and data, and an asset.
#include <algorithm>

#include "core/tensor_values.h"
#include "fuzz/support/fixture.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/proto_mutator.h"
#include "fuzz/support/scratch.h"
#include "fuzz/support/target.h"
#include "ops/registry.h"
#include "records/examples/writer.h"

namespace fuseline::fuzz {
namespace {

// With one value for each feature.
std::string example_for(const Model& model) {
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
Tensor input_for(const TensorSpec& input, std::int64_t size, std::string_view text) {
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

void run_on_synthetic_inputs(const Model& model) {
  const std::string text = model.features().empty() ? "a b" : example_for(model);
  for (const std::int64_t size : {2, 0}) {
    attempt([&] {
      TensorMap inputs;
      for (const TensorSpec& input : model.inputs()) {
        const Tensor made = input_for(input, size, text);
        if (made.defined()) inputs.emplace(input.key, made);
      }
      model.run(inputs, {.timeout = kCallTimeout});
    });
  }
}

void load_and_run(std::string_view bytes) {
  const std::vector<std::string_view> parts = parts_of(bytes, 4);
  const std::string path = write_scratch("model/saved_model.pb", parts[0]);
  write_scratch("model/variables/variables.index", parts[1]);
  write_scratch("model/variables/variables.data-00000-of-00001", parts[2]);
  write_scratch("model/assets/words.txt", parts[3]);

  LoadOptions options = frugal_options();
  for (const bool fuse : {false, true}) {
    options.fuse = fuse;
    run_on_synthetic_inputs(Model::load(path, options));
  }
}

std::vector<std::string_view> op_names() {
  // These are the importer's own.
  std::vector<std::string_view> names{"Const",
                                      "Placeholder",
                                      "Identity",
                                      "IdentityN",
                                      "PartitionedCall",
                                      "If",
                                      "StatelessIf",
                                      "While",
                                      "Case",
                                      "Enter",
                                      "Exit",
                                      "NextIteration",
                                      "LoopCond",
                                      "Switch",
                                      "_SwitchN",
                                      "Merge",
                                      "VariableV2",
                                      "VarHandleOp",
                                      "ReadVariableOp",
                                      "Assign",
                                      "RestoreV2",
                                      "ReadFile",
                                      "AssignVariableOp",
                                      "HashTableV2",
                                      "ResourceGather",
                                      "TensorArrayV2",
                                      "TensorArrayV3",
                                      "TensorArrayReadV3",
                                      "TensorArrayWriteV3",
                                      "PlaceholderWithDefault"};
  for (const ops::RegisteredOp& op : ops::registered_ops()) names.push_back(op.spec->id.name());
  return names;
}

std::size_t mutate_graph(std::span<std::uint8_t> room, std::size_t size, unsigned seed,
                         Target::ByteMutator mutate_bytes) {
  static const std::vector<std::string_view> kOpNames = op_names();
  return mutate_proto(room, size, seed, mutate_bytes, kOpNames);
}

const Target kGraphTarget("graph", load_and_run, mutate_graph);

}  // namespace
}  // namespace fuseline::fuzz
