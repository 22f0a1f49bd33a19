#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "passes/batching/dependence.h"

namespace fuseline::passes::batching {

// What a batch must be tested for as it runs: that each row of a mask has a flag set along `axis`.
// Alone, a row that is all padding has no steps at all, which an op may refuse.
struct Guard {
  ir::Value* mask;
  int axis;
};

// The dependence of every value in a graph, when each input has the rows on its first axis.
//
// It infers the types anew, with one symbol for all those axes. So shape arithmetic needs no rules:
// a size changes with the batch if that symbol is one of its factors.
class Analysis {
 public:
  explicit Analysis(const ir::Graph& graph);
  // Or when the inputs are as given here.
  Analysis(const ir::Graph& graph, Dependences inputs);

  const Dependence& operator[](const ir::Value* value) const { return values_.at(value); }
  // Not so in a branch that is never taken.
  bool has_reached(const ir::Value* value) const { return values_.contains(value); }
  // What is to blame for a check that the batch might pass and a call alone fail. Or null.
  const ir::Node* mixed_effect() const { return mixed_effect_; }
  const std::vector<Guard>& guards() const { return guards_; }
  const Symbols& symbols() const { return symbols_; }
  // Whether a rule has applied to the node, and to all in its regions.
  bool follows(const ir::Node& node) const { return !unfollowed_.contains(&node); }

 private:
  Dependences of(const ir::Operands& operands) const;
  // Gives those of its results.
  Dependences walk(const ir::Region& region, Dependences arguments);
  void visit(ir::Node& node);
  std::optional<Dependences> follow_op(const ir::Node& node);

  // In control_flow.cc.
  std::optional<Dependences> follow_regions(ir::Node& node);
  std::optional<Dependences> follow_if(const ir::Node& node);
  std::optional<Dependences> follow_while(const ir::Node& node);
  std::optional<Dependences> follow_scan(ir::Node& node);
  // Walks a loop's body until `states` hold in every step. They are its arguments from `first` on,
  // and its first results.
  Dependences settle_loop(const ir::Region& body, Dependences& arguments, int first, int states);

  Symbols symbols_;
  std::unordered_map<const ir::Value*, Dependence> values_;
  std::unordered_set<const ir::Node*> unfollowed_;
  std::vector<Guard> guards_;
  const ir::Node* mixed_effect_ = nullptr;
  std::int64_t visits_ = 0;
};

}  // namespace fuseline::passes::batching
