// Finds h' = activation(x W + h R + b).

#include <algorithm>

#include "passes/rnn/cell.h"
#include "passes/rnn/gates.h"

namespace fuseline::passes {

std::vector<Cell> find_simple_cells(const ScanLoop& loop) {
  std::vector<Cell> cells;
  for (const CarriedState& h : carried_matrices(loop)) {
    Gate gate = read_gate(h.updated);
    if (std::ranges::none_of(gate.sum.products, [&h](const Affine::Product& product) {
          return product.input.value == h.state.current;
        })) {
      continue;
    }
    Cell& cell = cells.emplace_back();
    cell.h = h;
    cell.layer.options = ops::SimpleRnnOptions();
    cell.layer.sequence().candidate_activation = gate.activation;
    cell.gates = {std::move(gate.sum)};
  }
  return cells;
}

}  // namespace fuseline::passes
