#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/default_signature.h"
#include "fuseline/signature.h"
#include "graph/graph.h"
#include "ops/weights/weight_store.h"

namespace fuseline {

// Which part of a program is wanted: a signature, tensors by name, or those of one. See
// LoadOptions.
struct Selection {
  std::optional<std::string> signature{};
  std::optional<std::vector<std::string>> inputs{};
  std::optional<std::vector<std::string>> outputs{};
  bool any_shapes = false;  // Makes the inputs' shapes dynamic, whatever the model declares.
  // Makes arguments also of the state that only other signatures write.
  bool reads_all_state = false;
};

// A variable or mutable table that a call may write. Its value belongs to a session.
struct StateVariable {
  std::string name;    // Unique in its program, and the same in each graph and each load.
  Tensor initial;      // Its value in the file.
  PartialShape shape;  // What any later value must fit.
};

// How a graph takes and gives state. A front end for stateful layers fills `written`, and adds an
// argument and a result for each.
struct GraphState {
  // Each is an argument after the inputs, and its next value a result after the outputs.
  std::vector<StateVariable> written;
  // Each is an argument after those: see Selection::reads_all_state.
  std::vector<StateVariable> read;
  // Whether some calls may leave it all as it was. If so, Model::run() has to try the call.
  bool is_conditional = false;
  // The variables and tables that are constants here, and that another signature might write.
  std::vector<std::string> assumed;
};

struct SelectedGraph {
  // The root's arguments and results are the signature's inputs and outputs, in its order, and then
  // those of `state`.
  std::unique_ptr<ir::Graph> graph;
  Signature signature;
  std::int64_t saved_node_count = 0;
  GraphState state{};
};

// A model's graphs, signatures and weights, as a front end gives them. Nothing that comes later
// knows what kind of file they were in. Graphs are built on demand, since one signature may need an
// op that Fuseline lacks while the others run, and all of them share the weights and tables.
class Program {
 public:
  virtual ~Program() = default;

  virtual const std::vector<Signature>& signatures() const = 0;
  // The one that is loaded when none is named. Null if there is none.
  virtual const Signature* default_signature() const {
    return fuseline::default_signature(signatures());
  }
  // Tools that strip a graph leave its signatures as they were.
  virtual bool has_tensors_of(const Signature& signature) const = 0;

  // A new graph, on which no pass has run. Safe to call from several threads.
  virtual SelectedGraph graph_for(const Selection& selection) = 0;

  // What any signature writes. A front end with one signature need not say. Safe to call from
  // several threads.
  virtual std::vector<StateVariable> state_of_signatures() { return {}; }

  // Reads what the other signatures need, so that the files may change afterwards. One that cannot
  // be read keeps its error for whoever asks. From then on, only signatures and what has been
  // selected before can be selected.
  virtual void close_files() = 0;

  // Where the front end keeps its constants, so that lowering can put packed ones in their places.
  ops::WeightStore& weights() { return weights_; }

 private:
  ops::WeightStore weights_;
};

}  // namespace fuseline
