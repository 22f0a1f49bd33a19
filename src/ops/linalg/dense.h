#pragma once

#include "kernels/activation.h"
#include "ops/attrs.h"
#include "ops/operand_specs.h"

namespace fuseline::ops {

// Where the optional operands of a Dense are, or kNoOperand.
struct DensePositions {
  int bias;
  int addend;
  int scale;
  int residual;
};

// The attributes of Dense(x, w, [bias], [addend], [scale], [residual], [mask]), an op of ours in
// float32:
//
//   y = activation(x w * scale + bias + addend) + residual
//
// x has rank 2 or more, w is [K, N], and the scale and the bias are [N]. The residual has y's
// shape. So has the addend, or one that broadcasts to it; y never grows to fit the addend.
//
// The mask marks rows of y that nothing reads, as ops/row_mask.h says. One more attribute, `parts`,
// has the widths of runs of x's columns that an 8-bit product rounds apart.
struct DenseOptions {
  bool has_bias = false;
  bool has_addend = false;
  bool has_scale = false;
  bool has_residual = false;
  kernels::Activation activation = kernels::Activation::kLinear;
  float alpha = 0.2F;  // The slope of leaky_relu.
  bool has_mask = false;
  bool skipped_flag = false;  // The flag of the rows that nothing reads.
  // Whether to look for columns of x that are the same in every row, and multiply those once.
  bool shares_columns = false;

  DensePositions positions(int first = 2) const {
    OperandCounter at(first);
    return {at.next(has_bias), at.next(has_addend), at.next(has_scale), at.next(has_residual)};
  }
  int mask_position(int operands) const { return has_mask ? operands - 1 : kNoOperand; }

  // The attributes have the names of these fields.
  static DenseOptions read(AttrReader& attrs);
  static DenseOptions of(const Attrs& attrs);
  Attrs to_attrs() const;
};

}  // namespace fuseline::ops
