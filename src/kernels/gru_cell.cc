#include "kernels/gru_cell.h"

namespace fuseline::kernels {
namespace {

Cell::Widths widths_of(const GruWeights& weights) {
  const std::int64_t units = weights.gates.columns / 3;
  return {.x = weights.input_projected ? 3 * units : weights.gates.rows - units,
          .gates = 3 * units,
          .h = units,
          .c = 0,
          .scratch = weights.reset_after ? 0 : units};
}

// The recurrent bias joins the input's, unless the reset gate comes between them.
std::vector<float> bias_of(const GruWeights& weights) {
  std::vector<float> bias(weights.bias, weights.bias + weights.gates.columns);
  if (weights.recurrent_bias != nullptr && !weights.reset_after) {
    for (std::size_t i = 0; i < bias.size(); ++i) bias[i] += weights.recurrent_bias[i];
  }
  return bias;
}

StateWeights state_weights_of(const GruWeights& weights, const MatrixView& for_h) {
  if (weights.reset_after) {
    return {for_h,
            {.gates = 3,
             .h_is_units = true,
             .bias = weights.recurrent_bias,
             .format = weights.formats.state}};
  }
  return {for_h.slice_columns(0, 2 * for_h.rows),
          {.gates = 2, .h_is_units = false, .format = weights.formats.state}};
}

}  // namespace

GruCell::GruCell(const GruWeights& weights)
    : Cell(widths_of(weights), weights.gates, bias_of(weights), weights.formats),
      reset_after_(weights.reset_after),
      update_admits_(weights.update_admits),
      activations_(weights.activations),
      h_weights_(state_weights_of(weights, rows_for_h(weights.gates))) {
  const std::int64_t units = widths().h;
  const MatrixView for_candidate = rows_for_h(weights.gates).slice_columns(2 * units, units);
  if (!reset_after_) candidate_weights_ = pack_shared(for_candidate, weights.formats.state);
}

std::vector<SharedWeights*> GruCell::packed_weights() {
  std::vector<SharedWeights*> all = Cell::packed_weights();
  all.push_back(&h_weights_.packed());
  if (candidate_weights_) all.push_back(&candidate_weights_);
  return all;
}

void GruCell::advance(const Context& context, const CellStep& step) const {
  const GruGates gates{step.rows,   widths().h,     activations_,       step.gates,    step.h,
                       step.next_h, step.lookahead, step.update_scales, update_admits_};
  if (reset_after_) {
    return h_weights_.multiply(context, step, {}, [&](const UnitBlock& block) {
      apply_gru_reset_and_update(gates, block);
    });
  }
  const auto reset_then_multiply = [&](const UnitBlock& block) {
    apply_gru_reset(gates, block, step.scratch);
    const MutableRows candidate = step.gates.from(0, 2 * gates.units);
    multiply(context,
             {.rows = step.rows,
              .a = step.scratch,
              .epilogue = {.bias = candidate},
              .c = candidate,
              .backwards = step.backwards,
              .is_step = true},
             *candidate_weights_);
    apply_gru_update(gates, block);
  };
  // By reference, since a copy would allocate.
  h_weights_.multiply(context, step, step.gates, std::cref(reset_then_multiply));
}

}  // namespace fuseline::kernels
