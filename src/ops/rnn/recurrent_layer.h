#pragma once

#include <memory>
#include <vector>

#include "kernels/recurrent.h"
#include "ops/op.h"
#include "ops/rnn/recurrent_options.h"

namespace fuseline::ops {

// What DynamicLSTM and DynamicGRU have in common: everything but the cell.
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
    bool has_initial_c;
    int extra_weights;  // The operands after the initial state.
    bool is_projected;  // By the last of them.
  };

  RecurrentLayer(const SequenceOptions& options, const CellKind& kind);

  // `weights` has w, b and the extra weights. w and b have been checked.
  virtual std::unique_ptr<kernels::Cell> make_cell(std::span<const Tensor> weights) const = 0;

 private:
  // -1 for an operand that is absent.
  struct Positions {
    int lengths;
    int mask;
    int initial_h;
    int initial_c;
    std::vector<int> weights;
  };

  std::unique_ptr<kernels::Cell> checked_cell(std::span<const Tensor> weights) const;
  Tensor checked_lengths(const Tensor& lengths, const kernels::Sequences& sequences) const;
  kernels::BySequence<const bool> checked_mask(const Tensor& mask,
                                               const kernels::Sequences& sequences) const;
  kernels::ConstRows checked_state(const Tensor& state, const kernels::Sequences& sequences,
                                   std::int64_t width, std::string_view role) const;
  void allocate_outputs(Call& call, const kernels::Cell& cell, kernels::Sequences& sequences) const;

  SequenceOptions options_;
  CellKind kind_;
  Positions at_;
  std::unique_ptr<kernels::Cell> cell_;  // If the weights are constant.
};

}  // namespace fuseline::ops
