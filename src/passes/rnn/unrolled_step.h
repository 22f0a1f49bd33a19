#pragma once

#include <optional>
#include <vector>

#include "passes/rnn/cell.h"

namespace fuseline::passes {

// One step of an LSTM or a GRU whose states no loop is known to carry.
struct UnrolledStep {
  // The ways to read this sum as a step's c' or h', with the near misses last. There are several if
  // what follows an LSTM's output may or may not be its projection.
  static std::vector<UnrolledStep> readings_of(const ir::Node& sum);

  // The step that takes this one's states with the same weights. An LSTM's gates treat x and h
  // alike, so it is this that settles which is which.
  std::optional<UnrolledStep> next();

  // The matrices that the gates read besides h.
  ir::Operands x_parts() const;
  // Whether the two are concatenated before a product, so that neither can be broadcast.
  bool joins(const ir::Value* a, const ir::Value* b) const;
  bool joins_input_and_state() const { return joins(x_parts()[0].value, cell.h.state.current); }

  const ir::Node* sum;
  Cell cell;
  ir::Operands inputs;  // What the gates multiply, h included.
  bool is_h_settled = false;
};

}  // namespace fuseline::passes
