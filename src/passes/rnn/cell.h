#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/loops/step_mask.h"
#include "passes/rnn/affine.h"
#include "passes/rnn/layer.h"

namespace fuseline::passes {

// A state of the loop, and what a step makes of it in the rows that do not skip the step.
struct CarriedState {
  ScanLoop::State state;
  ir::Operand updated;
  std::optional<StepMask> mask;
};

// Those that are float matrices of one known width before and after a step.
std::vector<CarriedState> carried_matrices(const ScanLoop& loop);

// A state outside a loop, for which `current` may be null.
CarriedState state_of_one_step(ir::Operand current, ir::Operand updated);

// One step of one layer.
struct Cell {
  // Records the first reason why it cannot be fused, and returns false.
  bool decline(std::string reason);

  std::string miss;  // Empty while nothing is known to be in the way.
  CarriedState h;
  std::optional<CarriedState> c;
  // In the fused op's order. Their products with the state have h's current value as their input.
  std::vector<Affine> gates;
  ir::Operand update_scale;  // A column that a GRU's update gate is multiplied by, or null.
  // Whether x and h are joined before the product, so that neither can be broadcast.
  bool joins_input_and_state = false;
  // The options of the cell, and its operands other than x, w and b.
  Layer layer;
};

// These include the near misses.
std::vector<Cell> find_lstm_cells(const ScanLoop& loop);
std::vector<Cell> find_gru_cells(const ScanLoop& loop);
std::vector<Cell> find_simple_cells(const ScanLoop& loop);

// The ways to read a sum as one step's c' or h', whether or not a loop carries it. Of each state
// they know only the current and the updated value, and an LSTM's current h is left open.
std::vector<Cell> lstm_steps_at(const ir::Node& sum);
std::vector<Cell> gru_steps_at(const ir::Node& sum);

// Checks the weights of an LSTMBlockCell or a BlockLSTM, and reads its peepholes and attributes.
bool read_block_options(const ir::Node& block, std::int64_t units, Cell& cell);

// A float32 constant with these elements, under the name of the saved tensor that it came from.
ir::Operand derived_constant(ir::Graph& graph, const std::vector<double>& elements, Shape shape,
                             std::string_view name);

}  // namespace fuseline::passes
