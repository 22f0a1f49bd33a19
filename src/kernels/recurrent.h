#pragma once

#include <cstdint>
#include <vector>

#include "kernels/lookahead.h"
#include "kernels/matmul.h"
#include "kernels/state_weights.h"

// The time loop of a recurrent layer, for any cell.
namespace fuseline::kernels {

// One step of the rows that are still running. Every row of every buffer is followed by at least
// one vector's worth of padding, which a cell may read and write.
struct CellStep : StateStep {
  MutableRows gates;  // The input's share of the gates, with their bias.
  MutableRows c;
  MutableRows scratch;
  Lookahead lookahead;
  const float* update_scales;  // One for each row, or null.
};

// How a cell keeps its weights: those for x, those for h, and an LSTM's projection.
struct CellFormats {
  WeightFormat input = WeightFormat::kFloat32;
  WeightFormat state = WeightFormat::kFloat32;
  WeightFormat projection = WeightFormat::kFloat32;
};

// A cell's weights, packed. Immutable, so that any number of threads may use it.
class Cell {
 public:
  struct Widths {
    std::int64_t x;
    std::int64_t gates;
    std::int64_t h;
    std::int64_t c;
    std::int64_t scratch;
  };

  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;
  virtual ~Cell() = default;

  const Widths& widths() const { return widths_; }
  const CellFormats& formats() const { return formats_; }

  // The input's share of the gates, with their bias.
  void project(const Context& context, std::int64_t rows, ConstRows x, MutableRows gates) const;
  // Writes the next h, and moves c on by one step.
  virtual void advance(const Context& context, const CellStep& step) const = 0;

  // For lowering, which lists them, and may put equal ones in their places.
  virtual std::vector<SharedWeights*> packed_weights() { return {&input_weights_}; }

 protected:
  // `weights` has the rows for x, and then those for h. With none for x, x is projected already.
  Cell(const Widths& widths, const MatrixView& weights, std::vector<float> bias,
       const CellFormats& formats);

  MatrixView rows_for_h(const MatrixView& weights) const {
    return weights.slice_rows(weights.rows - widths_.h, widths_.h);
  }

 private:
  Widths widths_;
  CellFormats formats_;
  SharedWeights input_weights_;
  std::vector<float> bias_;
};

// Something for each row of a batch at each step, in either layout.
template <typename T>
struct BySequence {
  T* data = nullptr;
  std::int64_t row_stride = 0;
  std::int64_t step_stride = 0;

  T* at(std::int64_t row, std::int64_t step) const {
    return data + row * row_stride + step * step_stride;
  }
};

// A batch of sequences, and where its results go. All but x is optional. For each row:
//
//   h, c = the initial state, or zeros; output = zeros
//   for t in 0 .. steps - 1, or steps - 1 .. 0 in reverse:
//     if t < lengths[row] and mask[row, t]: h, c = cell(x[row, t], h, c); output = h
//     else if not repeat_output: output = zeros
//     outputs[row, t] = output
//   final_h[row], final_c[row], last_output[row] = h, c, output
struct Sequences {
  std::int64_t batch = 0;
  std::int64_t steps = 0;
  BySequence<const float> x;  // With a row stride of 0, it is projected once for all rows.
  const std::int64_t* lengths = nullptr;
  BySequence<const bool> mask{};
  bool reverse = false;
  bool repeat_output = false;
  bool repeat_initial_h = false;  // With repeat_output: the output starts as h, not as zeros.
  ConstRows initial_h{};
  ConstRows initial_c{};
  BySequence<const float> update_scales{};  // For a GRU.

  BySequence<float> outputs{};
  MutableRows final_h{};
  MutableRows final_c{};
  MutableRows last_output{};
};

// Steps that are padded or masked cost no arithmetic. A row's results are the same, to the bit, in
// any batch and on any number of threads.
void run_sequences(const Context& context, const Cell& cell, const Sequences& sequences);

}  // namespace fuseline::kernels
