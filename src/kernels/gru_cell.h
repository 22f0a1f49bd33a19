#pragma once

#include "kernels/gates.h"
#include "kernels/recurrent.h"

namespace fuseline::kernels {

// For I inputs and H units.
struct GruWeights {
  MatrixView gates;  // [I + H, 3H], in the order of GruGates.
  const float* bias;
  const float* recurrent_bias = nullptr;
  bool input_projected = false;  // x is its share of the gates, and `gates` has no rows for it.
  // Whether the reset gate scales h's product with its weights, as in Keras, rather than h itself.
  bool reset_after = false;
  bool update_admits = false;  // The update gate weighs the candidate rather than h.
  CellActivations activations{};
  CellFormats formats{};
};

class GruCell final : public Cell {
 public:
  explicit GruCell(const GruWeights& weights);

  void advance(const Context& context, const CellStep& step) const override;
  std::vector<SharedWeights*> packed_weights() override;

 private:
  bool reset_after_;
  bool update_admits_;
  CellActivations activations_;
  StateWeights h_weights_;           // All three gates' if reset_after_, else the first two's.
  SharedWeights candidate_weights_;  // Unless reset_after_.
};

}  // namespace fuseline::kernels
