#pragma once

#include <optional>
#include <vector>

#include "kernels/gates.h"
#include "kernels/recurrent.h"

namespace fuseline::kernels {

// For I inputs, H units and P outputs, where P is H unless there is a projection.
struct LstmWeights {
  MatrixView gates;  // [I + P, 4H], in the order of LstmGates.
  const float* bias;
  const float* peepholes = nullptr;        // [3, H]
  std::optional<MatrixView> projection{};  // [H, P]
  bool input_projected = false;  // x is its share of the gates, and `gates` has no rows for it.
  float forget_bias = 0;
  float cell_clip = kNoClip;
  float projection_clip = kNoClip;
  CellActivations activations{};
  CellFormats formats{};
};

class LstmCell final : public Cell {
 public:
  explicit LstmCell(const LstmWeights& weights);

  void advance(const Context& context, const CellStep& step) const override;
  std::vector<SharedWeights*> packed_weights() override;

 private:
  StateWeights h_weights_;
  std::vector<float> peepholes_;
  SharedWeights projection_;  // May be null.
  float cell_clip_;
  float projection_clip_;
  CellActivations activations_;
};

}  // namespace fuseline::kernels
