#pragma once

#include "passes/rewriter.h"

// The rules that make up the loop passes.
namespace fuseline::passes {

// A TensorArray's unstack and stack, in the spelling of a TensorList.
bool scatter_to_from_tensor(ir::Node& scatter, Rewriter& rewriter);
bool respell_list_readers(ir::Node& loop, Rewriter& rewriter);

// The maximum over every axis of lengths whose rank is unknown is a scalar, as a loop's bound must
// be.
bool flatten_full_max(ir::Node& max, Rewriter& rewriter);
// A squeezed column of lengths is a vector, or a scalar for one row. The loop reads it as a vector.
bool flatten_squeezed_lengths(ir::Node& scan, Rewriter& rewriter);

// A frozen graph forgets that its inputs are scalars. These prove it again: for a batch size that
// is made into part of a shape, and for the rate of a dropout, given its mask.
bool make_batch_size_scalar(ir::Node& wrapper, Rewriter& rewriter);
bool make_dropout_rate_scalar(ir::Node& mask, Rewriter& rewriter);

// For a While or a Scan.
bool hoist_invariants(ir::Node& loop, Rewriter& rewriter);
bool while_to_scan(ir::Node& loop, Rewriter& rewriter);
// A list that is read at the step becomes a sequence.
bool slice_list_reads(ir::Node& scan, Rewriter& rewriter);
// So does a tensor that is indexed by the step.
bool slice_indexed_reads(ir::Node& scan, Rewriter& rewriter);
// A state that is several tensors side by side becomes several states.
bool unpack_state(ir::Node& scan, Rewriter& rewriter);
// A choice of the rows that take a step, if it needs no state, becomes a sequence of flags
// that are set for those rows.
bool compute_masks_ahead(ir::Node& scan, Rewriter& rewriter);
// A comparison of the step with the number of steps is a constant.
bool fold_step_bounds(ir::Node& scan, Rewriter& rewriter);

// concat(x, h) w becomes x w[:I] + h w[I:], and sums are regrouped with their stateless part first.
bool separate_input_shares(ir::Node& scan, Rewriter& rewriter);
bool hoist_stateless_values(ir::Node& scan, Rewriter& rewriter);

}  // namespace fuseline::passes
