#include "passes/rnn/cell.h"

#include "core/tensor_values.h"
#include "passes/loops/columns.h"

namespace fuseline::passes {

std::vector<CarriedState> carried_matrices(const ScanLoop& loop) {
  std::vector<CarriedState> carried;
  for (const ScanLoop::State& state : loop.states) {
    CarriedState candidate{state, state.next, std::nullopt};
    const std::optional<MaskedChoice> choice = as_masked_choice(loop, state.next.value);
    if (choice && choice->skipped.value == state.current) {
      candidate.updated = choice->taken;
      candidate.mask = choice->mask;
    }
    const std::int64_t width = matrix_width(state.current);
    if (is_floating(state.current->type().dtype) && width > 0 &&
        matrix_width(candidate.updated.value) == width) {
      carried.push_back(candidate);
    }
  }
  return carried;
}

CarriedState state_of_one_step(ir::Operand current, ir::Operand updated) {
  return {{.initial = current, .current = current.value, .next = updated}, updated, std::nullopt};
}

bool Cell::decline(std::string reason) {
  if (miss.empty()) miss = std::move(reason);
  return false;
}

ir::Operand derived_constant(ir::Graph& graph, const std::vector<double>& elements, Shape shape,
                             std::string_view name) {
  return {graph.constant(from_doubles(DType::kFloat32, std::move(shape), elements)), name};
}

}  // namespace fuseline::passes
