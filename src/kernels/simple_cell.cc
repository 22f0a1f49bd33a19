#include "kernels/simple_cell.h"

namespace fuseline::kernels {
namespace {

Cell::Widths widths_of(const SimpleWeights& weights) {
  const std::int64_t units = weights.matrix.columns;
  return {.x = weights.input_projected ? units : weights.matrix.rows - units,
          .gates = units,
          .h = units,
          .c = 0,
          .scratch = 0};
}

}  // namespace

SimpleCell::SimpleCell(const SimpleWeights& weights)
    : Cell(widths_of(weights), weights.matrix,
           {weights.bias, weights.bias + weights.matrix.columns}, weights.formats),
      activation_(weights.activation),
      h_weights_(rows_for_h(weights.matrix),
                 {.gates = 1, .h_is_units = true, .format = weights.formats.state}) {}

std::vector<SharedWeights*> SimpleCell::packed_weights() {
  std::vector<SharedWeights*> all = Cell::packed_weights();
  all.push_back(&h_weights_.packed());
  return all;
}

void SimpleCell::advance(const Context& context, const CellStep& step) const {
  h_weights_.multiply(context, step, step.gates, [&](const UnitBlock& block) {
    const Lookahead lookahead = step.lookahead.share(block.first, block.count, widths().h);
    for (std::int64_t row = 0; row < step.rows; ++row) lookahead.fetch(row);
    epilogue_kernel(activation_)({.bias = block.h_sums, .activation = activation_},
                                 step.gates.from(0, block.first), step.rows, block.count,
                                 step.next_h.from(0, block.first));
  });
}

}  // namespace fuseline::kernels
