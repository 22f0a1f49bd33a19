#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/saved/node.h"

// A draft is the needed part of a saved graph, without its dialects: calls are inlined, copies are
// gone, and loops and branches have blocks. It is found backwards from the outputs, which is why it
// is not yet IR: that must be built forwards, knowing all that a loop carries.
namespace fuseline::importer {

struct Step;

struct SavedName {
  std::string_view prefix;  // From the calls around it.
  std::string_view node;
  std::int32_t output = 0;

  std::string node_name() const { return std::string(prefix).append(node); }
  std::string tensor_name() const { return node_name() + ':' + std::to_string(output); }
  friend bool operator==(const SavedName& a, const SavedName& b) = default;
};

// An output of a step, and the name that its reader knew it by.
struct Port {
  Step* step = nullptr;
  std::int32_t output = 0;
  SavedName name;
};

struct Block {
  Step* owner = nullptr;    // Null for the outermost.
  Step* carried = nullptr;  // In a loop.
  std::vector<Port> results;
  std::vector<Step*> effects;  // They run although nothing reads them.
};

struct Step {
  enum class Kind : std::uint8_t {
    kNode,        // A saved node that does work, or holds data.
    kFeeds,       // Its outputs are the fed tensors.
    kCopy,        // Its output is its input.
    kLoop,        // Its inputs are the first values, and its blocks the condition and the body.
    kCarried,     // Its outputs are the loop variables, as one block sees them.
    kIf,          // Its input chooses a block: the first if it is true.
    kCase,        // Its input is the index of a block.
    kMergeIndex,  // Which input a Merge took. Its own input is what chose the branch.
  };

  Kind kind = Kind::kNode;
  Block* block = nullptr;
  const SavedNode* node = nullptr;
  SavedName name;
  std::vector<Port> inputs;
  std::vector<Block*> blocks;
  std::vector<SavedName> output_names;  // Unless they follow from `name`.
  const SavedNode* array = nullptr;     // The TensorArray or table that it works on, where known.
  std::vector<std::int64_t> merge_inputs;  // Of a kMergeIndex: the input from each branch.
  // Of a variable or table in an init op: how many of its tracer's writes come before this read.
  std::optional<std::int64_t> writes_before;
  bool is_effect = false;
  // A write in a call. Its first input is the value before, unless it assigns, and its last output
  // is the value after.
  bool gives_next_value = false;
};

inline bool is_node(const Step& step, Role role) {
  return step.kind == Step::Kind::kNode && step.node->role == role;
}

inline bool is_resource(const Step& step) {
  return is_node(step, Role::kVariable) || is_node(step, Role::kTable);
}

// Calls visit(port) for each input of a step, and each result of its blocks.
template <typename Visit>
void for_each_port(const Step& step, const Visit& visit) {
  for (const Port& input : step.inputs) visit(input);
  for (const Block* block : step.blocks) {
    for (const Port& result : block->results) visit(result);
  }
}

// These steps and all that they need, each after its inputs and the contents of its blocks.
// Throws on a cycle.
std::vector<const Step*> schedule(const std::vector<const Step*>& wanted);

}  // namespace fuseline::importer
