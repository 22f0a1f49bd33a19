// Parts: a graph file of any kind, and optionally a checkpoint's index and data, and an asset.
#include "fuzz/support/fixture.h"
#include "fuzz/support/parts.h"
#include "fuzz/support/proto_mutator.h"
#include "fuzz/support/scratch.h"
#include "fuzz/support/synthetic_run.h"
#include "fuzz/support/target.h"
#include "ops/registry.h"

namespace fuseline::fuzz {
namespace {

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
