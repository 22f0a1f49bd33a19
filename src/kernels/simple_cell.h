#pragma once

#include "kernels/activation.h"
#include "kernels/recurrent.h"

namespace fuseline::kernels {

// For I inputs and H units.
struct SimpleWeights {
  MatrixView matrix;  // [I + H, H]
  const float* bias;
  bool input_projected = false;  // x is its share of the sum, and `matrix` has no rows for it.
  Activation activation = Activation::kTanh;
  CellFormats formats{};
};

// h = activation(concat(x, h) matrix + bias)
class SimpleCell final : public Cell {
 public:
  explicit SimpleCell(const SimpleWeights& weights);

  void advance(const Context& context, const CellStep& step) const override;
  std::vector<SharedWeights*> packed_weights() override;

 private:
  Activation activation_;
  StateWeights h_weights_;
};

}  // namespace fuseline::kernels
