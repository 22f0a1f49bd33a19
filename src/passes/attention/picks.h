#pragma once

#include <optional>

#include "passes/rewriter.h"

// Ops that pick some positions of a sequence: x[:, -1], or for each example its last real step.
namespace fuseline::passes::attention {

class Pick {
 public:
  // For a StridedSlice along one axis, or a GatherV2 with at most one batch axis.
  static std::optional<Pick> of(ir::Node& node);

  ir::Operand source() const { return node_->input(); }
  int axis() const { return axis_; }
  // Whether each example, along axis 0, has positions of its own.
  bool is_batched() const { return is_batched_; }

  // The same positions of `x`, along an axis that stays.
  ir::Value* from(ir::Operand x, int axis, const Rewriter& rewriter) const;
  // For a batched pick from what all examples share. The batch's axis comes before that one.
  ir::Value* from_shared(ir::Operand x, int axis, const Rewriter& rewriter) const;
  // The node's result, from what from() gives for its source.
  ir::Value* finish(ir::Value* picked, const Rewriter& rewriter) const;

 private:
  ir::Value* gather(ir::Operand x, int axis, int batch_dims, const Rewriter& rewriter) const;
  ir::Value* slice(ir::Operand x, int axis, const Rewriter& rewriter) const;

  ir::Node* node_ = nullptr;
  int axis_ = 0;
  int entry_ = 0;  // Which of a slice's bounds are for the axis.
  bool is_batched_ = false;
  bool drops_axis_ = false;
};

// These write other ways to pick each example's positions as a GatherV2.

// gather_nd(x, stack([range(batch), positions], 1))
bool respell_numbered_rows(ir::Node& root, Rewriter& rewriter);
// take_along_axis(x, positions[..., None], 1), which Keras writes as a gather of single elements.
bool respell_take_along_axis(ir::Node& root, Rewriter& rewriter);

}  // namespace fuseline::passes::attention
