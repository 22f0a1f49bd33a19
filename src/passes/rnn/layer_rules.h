#pragma once

#include "passes/rewriter.h"
#include "passes/rnn/cell.h"

namespace fuseline::passes {

// Replaces a cell by a fused op in front of its loop, whose output the rest of the loop reads as a
// sequence. If that would change an answer, leaves the graph alone and fills in `cell.miss`.
bool lift_layer(ScanLoop& loop, Cell& cell);

// Takes one transpose, reversal, last-step slice or zero state into a fused op.
bool absorb_surroundings(ir::Node& fused, Rewriter& rewriter);

// Replaces the step whose c' or h' is `sum`, and those that follow it, by a fused op.
bool fuse_unrolled_steps(ir::Node& sum, Rewriter& rewriter);
// A stack of the steps of a fused op's output is that output.
bool restack_outputs(ir::Node& pack, Rewriter& rewriter);

bool fuse_block_lstm(ir::Node& block, Rewriter& rewriter);
// For any node. It takes a CudnnRNN of any version whose kind of cell is that pass's.
bool fuse_cudnn_stack(ir::Node& node, Rewriter& rewriter, std::string_view pass_name);
// Records a near miss for a While that holds an LSTM's arithmetic.
bool decline_uncounted_loop(ir::Node& loop, Rewriter& rewriter);

}  // namespace fuseline::passes
