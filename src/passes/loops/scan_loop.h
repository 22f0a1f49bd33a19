#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace fuseline::passes {

// A loop taken apart into the pieces of a Scan. Edit the pieces and the body, then commit().
class ScanLoop {
 public:
  struct State {
    ir::Operand initial;
    ir::Value* current = nullptr;
    ir::Operand next;
    ir::Value* final = nullptr;
  };
  struct Sequence {
    ir::Operand whole;
    ir::Value* slice = nullptr;
    PartialShape slice_shape;
  };
  struct Item {
    ir::Operand value;
    PartialShape shape;
    bool last_only = false;
    ir::Value* output = nullptr;

    // Whether the loop refuses to give it when it takes no step.
    bool needs_a_step() const;
    // Whether the value is sure to have the shape, which the loop would check.
    bool surely_fits() const;
  };

  explicit ScanLoop(ir::Node& scan);
  // With no pieces yet, for a loop of another kind.
  ScanLoop(ir::Node& loop, ir::Region& body) : node_(&loop), body_(&body) {}

  ir::Node& node() const { return *node_; }
  ir::Region& body() const { return *body_; }
  bool is_invariant(const ir::Value* value) const { return !body_->contains(value); }
  // Null unless `value` is the current value of a state, or the slice of a sequence.
  const State* state_of(const ir::Value* value) const;
  const Sequence* sequence_of(const ir::Value* value) const;
  // Null unless this operand of the Scan is a sequence.
  const Sequence* sequence_at(int operand) const;

  // The values that the effects in the body and `roots` depend on, short of what lies behind
  // `stops`. Each comes once.
  std::vector<const ir::Value*> needed_values(std::vector<const ir::Value*> roots,
                                              const std::vector<const ir::Value*>& stops) const;

  // Returns the slice.
  ir::Value* add_sequence(ir::Operand whole, const PartialShape& slice_shape = std::nullopt);
  // Replaces a value in the body and in the pieces.
  void replace(ir::Value* old, ir::Value* replacement);

  // Replaces the loop with a Scan of the pieces that are still needed, or with nothing. Returns
  // how many nodes went.
  std::int64_t commit();

  ir::Operand steps;
  ir::Operand length;
  ir::Value* step = nullptr;
  std::vector<State> states;
  std::vector<Sequence> sequences;
  std::vector<Item> items;

 private:
  void drop_dead_pieces();
  std::int64_t erase_dead_nodes();
  ir::Node& build_scan();

  ir::Node* node_;
  ir::Region* body_;
};

// What a constant element_shape operand and `known` say together. Absent if the operand is not a
// constant, or if they disagree.
std::optional<PartialShape> merged_item_shape(const ir::Value* spelled, const PartialShape& known);

}  // namespace fuseline::passes
