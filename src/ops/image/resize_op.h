#pragma once

#include <cstdint>

#include "ops/op.h"

namespace fuseline::ops {

// An op that takes images, [batch, height, width, channels], and then their new height and width.
class ResizeOp : public Op {
 public:
  Types infer(const OperandTypes& in) const override;
  void map_axes(const OperandTypes& in, AxisMap& map) const override;
  void run(Call& call) const final;

 protected:
  // By default float32.
  virtual DType result_dtype(DType images) const;
  // The images have the result's dtype, and neither they nor the new shape are empty.
  virtual Tensor resize(const Call& call, const Tensor& images, const Shape& shape) const = 0;
};

}  // namespace fuseline::ops
