#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "compiler/input_hints/hints.h"

// The plain records that compiler/internal.h gives.
namespace fuseline::internal {

// An input, op or output of a graph, for drawing it.
struct OutlineNode {
  std::string name;
  std::string op;
  std::string type;
  // The position of each operand's producer, or the description of a constant.
  std::vector<std::variant<int, std::string>> sources{};
  bool is_in_loop = false;
  std::vector<std::string> chained_ops{};
  std::vector<std::string> fused_scopes{};
};

// Producers come first.
struct Outlines {
  std::vector<OutlineNode> before_passes;
  std::vector<OutlineNode> after_passes;
};

struct StepTime {
  std::string name;
  std::string op;
  std::int64_t runs = 0;
  // Without the steps in its regions, and without the cost of reading the clock.
  double seconds = 0;
};

// What TensorFlow needs to load the same model.
struct SavedFiles {
  std::string graph_file;
  std::string checkpoint_prefix;
  bool is_saved_model = false;
  std::string graph_message;  // In binary.
  bool is_keras = false;      // Then there is only the file, or a folder's config.json.
  bool is_compiled = false;   // Then there is only the file, which TensorFlow cannot read.
};

struct OpListing {
  std::string family;
  std::string name;
  std::vector<std::string> aliases;
  std::vector<std::string> operands;  // A variadic one ends in "...".
  bool is_internal = false;
};

}  // namespace fuseline::internal
