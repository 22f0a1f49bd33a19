#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/program.h"
#include "keras/layer.h"
#include "keras/mask_removals.h"

namespace fuseline::keras {

// Builds one graph by calling a model's layers. It does for each what Keras's Layer.__call__ does.
class Tracer {
 public:
  Tracer(ir::Graph& graph, const Release& release, const Limits& limits,
         const Extensions& extensions)
      : graph_(graph), release_(release), limits_(limits), extensions_(extensions) {}

  const Release& release() const { return release_; }
  const Extensions& extensions() const { return extensions_; }

  // Throws kUnimplemented for all the settings that no layer read.
  Outputs trace(Layer& model, const Datum& inputs);
  // Calls a layer that lies in the one that `outer` calls.
  Outputs call(const Call& outer, Layer& layer, std::vector<Datum> arguments, Config keywords = {});
  // For a cell, whose ops the layer around it adds.
  Call call_of_cell(const Call& outer, Layer& cell);

  // An input as the layer sees it. That is another value wherever Keras casts it, even if both are
  // computed in float32 here, so that what the layer does to its mask leaves other readers alone.
  Value* autocast(const Call& call, Value* x);
  MaskRemovals& mask_removals() { return mask_removals_; }

  // The value that a stateful layer's state has at this point, which that layer then replaces. It
  // starts as zeros, and is an argument of the graph.
  Value*& state(const Call& call, std::string_view name, const Shape& shape);
  // Gives each state's last value a place in `results`.
  GraphState finish_state(ir::Operands& results) const;

  // By a name such as "lstm:0", from the layer's first call. Null if there is none.
  Value* find_output(std::string_view name) const;
  // In the dtype that its layer's policy gives it, which may be narrower than it was computed in.
  Value* as_result(Value* value) const;

 private:
  Outputs run(Call& call);
  void prepare_arguments(Call& call);
  void note_outputs(const Call& call, const Outputs& outputs);
  void note_unread(const Call& call, const Config& settings);

  ir::Graph& graph_;
  Release release_;
  Limits limits_;
  const Extensions& extensions_;
  std::int64_t call_count_ = 0;
  std::vector<Call> cells_;
  std::set<std::string> unread_;
  MaskRemovals mask_removals_;
  std::map<std::string, Value*, std::less<>> outputs_;
  std::map<const Value*, DType> narrow_dtypes_;
  std::set<const Value*> of_unknown_dtype_;
  std::vector<StateVariable> variables_;
  std::map<std::string, Value*, std::less<>> states_;
};

// One tensor, or a list of several: how a layer's outputs are the next one's first argument.
Datum as_argument(const Outputs& outputs);

}  // namespace fuseline::keras
