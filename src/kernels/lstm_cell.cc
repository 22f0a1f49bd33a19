#include "kernels/lstm_cell.h"

#include <algorithm>

#include "kernels/matmul_tiles.h"

namespace fuseline::kernels {
namespace {

Cell::Widths widths_of(const LstmWeights& weights) {
  const std::int64_t units = weights.gates.columns / 4;
  const std::int64_t h = weights.projection ? weights.projection->columns : units;
  return {.x = weights.input_projected ? 4 * units : weights.gates.rows - h,
          .gates = 4 * units,
          .h = h,
          .c = units,
          .scratch = weights.projection ? units : 0};
}

std::vector<float> bias_of(const LstmWeights& weights) {
  const std::int64_t units = weights.gates.columns / 4;
  std::vector<float> bias(weights.bias, weights.bias + 4 * units);
  for (std::int64_t u = 2 * units; u < 3 * units; ++u) bias[u] += weights.forget_bias;
  return bias;
}

}  // namespace

LstmCell::LstmCell(const LstmWeights& weights)
    : Cell(widths_of(weights), weights.gates, bias_of(weights), weights.formats),
      h_weights_(rows_for_h(weights.gates),
                 {.gates = 4, .h_is_units = !weights.projection, .format = weights.formats.state}),
      cell_clip_(weights.cell_clip),
      projection_clip_(weights.projection_clip),
      activations_(weights.activations) {
  if (weights.peepholes != nullptr) {
    peepholes_.assign(weights.peepholes, weights.peepholes + 3 * widths().c);
    peepholes_.resize(peepholes_.size() + panel_width());
  }
  if (weights.projection)
    projection_ = pack_shared(*weights.projection, weights.formats.projection);
}

std::vector<SharedWeights*> LstmCell::packed_weights() {
  std::vector<SharedWeights*> all = Cell::packed_weights();
  all.push_back(&h_weights_.packed());
  if (projection_) all.push_back(&projection_);
  return all;
}

void LstmCell::advance(const Context& context, const CellStep& step) const {
  const LstmGates gates{.rows = step.rows,
                        .units = widths().c,
                        .activations = activations_,
                        .x_sums = step.gates,
                        .peepholes = {peepholes_.empty() ? nullptr : peepholes_.data(), widths().c},
                        .cell_clip = cell_clip_,
                        .c = step.c,
                        .h = projection_ ? step.scratch : step.next_h,
                        .lookahead = step.lookahead};
  h_weights_.multiply(context, step, step.gates,
                      [&](const UnitBlock& block) { apply_lstm_gates(gates, block); });
  if (!projection_) return;
  multiply(context, {.rows = step.rows, .a = step.scratch, .c = step.next_h, .is_step = true},
           *projection_);
  if (projection_clip_ == kNoClip) return;
  for (std::int64_t row = 0; row < step.rows; ++row) {
    std::transform(
        step.next_h[row], step.next_h[row] + widths().h, step.next_h[row],
        [clip = projection_clip_](float h) { return std::min(std::max(h, -clip), clip); });
  }
}

}  // namespace fuseline::kernels
