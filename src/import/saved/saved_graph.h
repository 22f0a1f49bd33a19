#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fuseline/limits.h"
#include "import/saved/frames.h"
#include "import/saved/node.h"
#include "import/saved/supplied_ops.h"

namespace fuseline::importer {

// The nodes of the main graph, or of one function. A function's arguments are its first nodes.
struct Body {
  std::string_view name;
  std::vector<SavedNode> nodes;
  std::int32_t argument_count = 0;
  std::vector<TensorRef> results;
  std::vector<std::int32_t> control_results;  // They run whether or not a result needs them.
  Frames frames;

  // Throws kDataLoss if there is none.
  TensorRef result(std::int64_t index) const;
};

// A tensor of the main graph, or of a function as one chain of calls reaches it.
struct TensorPath {
  struct Call {
    std::int32_t node;
    int part;  // Which of its functions.
  };

  const Body* body = nullptr;
  TensorRef tensor;
  std::vector<Call> calls{};  // From the main graph inwards.

  const SavedNode& node() const { return body->nodes[tensor.node]; }
  std::int32_t node_in_main() const { return calls.empty() ? tensor.node : calls[0].node; }
};

// Removes a trailing ":3" from `name`, and returns the number, or 0 if there is none.
std::int32_t take_output_index(std::string_view& name);
// For most nodes, it shows only once their op is built.
bool may_have_output(const SavedNode& node, std::int32_t output);

// How much of a name or of attributes, copied, is a step of SavedGraph::count_work().
inline constexpr std::int64_t kBytesPerStep = 64;
// How many such steps each node of the limit allows.
inline constexpr std::int64_t kStepsPerNode = 16;

// A GraphDef: the main graph, and a library of functions that are read when they are first called.
class SavedGraph {
 public:
  // `message` must outlive the program.
  SavedGraph(std::string_view message, const Limits& limits, SuppliedOps supplied);
  SavedGraph(const SavedGraph&) = delete;
  SavedGraph& operator=(const SavedGraph&) = delete;
  ~SavedGraph();

  const Body& main() const { return main_; }
  const SavedNode& node(TensorRef tensor) const { return main_.nodes[tensor.node]; }
  // A tensor of the main graph: "x:1", or "x" for its first output. Throws kNotFound.
  TensorRef tensor(std::string_view name) const;
  std::optional<TensorRef> find_tensor(std::string_view name) const;

  // These two edit the main graph, before anything points into it. The first adds the nodes of a
  // GraphDef, and can be called once. The second makes a node pass `source` on.
  void extend(std::string graph);
  void forward(std::int32_t node, TensorRef source);

  const Body& function(std::string_view name);

  // The GraphDef version of the TensorFlow that wrote it.
  std::int64_t producer() const { return producer_; }
  const Limits& limits() const { return limits_; }

  // Counts steps of importing, each about as dear as a visit to a node, and throws past a multiple
  // of the limit on nodes. A small file could else have its nodes visited for each of thousands of
  // signatures, variables or loop variables.
  void count_work(std::int64_t steps);
  void forget_work() { work_ = 0; }

 private:
  class Linker;
  struct Function {
    std::string_view message;
    std::unique_ptr<Body> body;
  };

  Limits limits_;
  SuppliedOps supplied_;
  std::int64_t work_ = 0;
  std::int64_t producer_ = 0;
  std::unordered_map<std::string_view, Function> functions_;
  std::string extension_;
  Body main_;
  std::unique_ptr<Linker> main_names_;
};

}  // namespace fuseline::importer
