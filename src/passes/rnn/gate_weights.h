#pragma once

#include "passes/loops/whole_sequences.h"
#include "passes/rnn/cell.h"

// From a cell's gates to the x, w and b of its fused op.
namespace fuseline::passes {

// Whether each gate is a product with h plus something that can be computed ahead of the loop.
bool check_gates(const ScanLoop& loop, const WholeSequences& sequences, Cell& cell);

// Whether the gates all have products with the same matrices.
bool read_same_inputs(const std::vector<Affine>& gates);

// For a cell that passed the check. x is time-major.
void gather_gate_operands(const ScanLoop& loop, WholeSequences& sequences, Cell& cell);

// The w and b of a cell whose gates have only products. x is to be the matrices that they read
// besides h, side by side in the order of the first gate.
void gather_gate_weights(Cell& cell);

}  // namespace fuseline::passes
