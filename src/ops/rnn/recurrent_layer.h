#pragma once

#include <memory>
#include <vector>

#include "kernels/recurrent.h"
#include "ops/op.h"
#include "ops/rnn/recurrent_options.h"

namespace fuseline::ops {

// What DynamicLSTM, DynamicGRU and DynamicRNN have in common: everything but the cell.
class RecurrentLayer : public Op {
 public:
  Types infer(const OperandTypes& in) const final;
  void map_axes(const OperandTypes& in, AxisMap& map) const final;
  void lower(const OperandTypes& in, WeightPacker& packer) final;
  void run(Call& call) const final;

 protected:
  struct CellKind {
    int gates;
    bool has_c;
  };

  RecurrentLayer(const SequenceOptions& options, const RecurrentPositions& at,
                 const CellKind& kind);

  // `weights` has w, b and the operands after the initial state.
  // w and b have been checked.
  virtual std::unique_ptr<kernels::Cell> make_cell(std::span<const Tensor> weights,
                                                   const kernels::CellFormats& formats) const = 0;

  static kernels::MatrixView matrix_of(const Tensor& tensor) {
    return kernels::MatrixView::row_major(tensor.data<float>().data(), tensor.dim(0),
                                          tensor.dim(1));
  }

 private:
  // Returns the width of h.
  std::int64_t check_weights(std::span<const Tensor> weights) const;
  kernels::CellFormats choose_formats(std::span<const Tensor> weights, WeightPacker& packer) const;
  std::int64_t batch_of(const Call& call) const;
  Tensor checked_lengths(const Tensor& lengths, const kernels::Sequences& sequences) const;
  kernels::BySequence<const bool> checked_mask(const Tensor& mask,
                                               const kernels::Sequences& sequences) const;
  kernels::ConstRows checked_state(const Tensor& state, const kernels::Sequences& sequences,
                                   std::int64_t width, std::string_view role) const;
  void allocate_outputs(Call& call, const kernels::Cell& cell, kernels::Sequences& sequences) const;

  SequenceOptions options_;
  CellKind kind_;
  RecurrentPositions at_;
  std::vector<int> weights_at_;          // Those that make_cell() takes.
  std::unique_ptr<kernels::Cell> cell_;  // If the weights are constant.
};

}  // namespace fuseline::ops
