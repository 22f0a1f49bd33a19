#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/matmul.h"
#include "ops/attrs.h"
#include "ops/weights/matrix_stack.h"
#include "ops/weights/narrowing.h"

namespace fuseline::ops {

// The weights of a product, in 8 or 16 bits where that gains and loses little.
//
// The terms are cut into parts at load, and each part of a row of inputs is rounded on a scale of
// its own. In 8 bits a row's result is the same in any batch to the last bit, since a change in
// that bit could move the next layer's rounding by a whole level.
class NarrowMatrix {
 public:
  struct Part {
    std::int64_t first = 0;  // Term.
    kernels::SharedWeights weights;
    // If there are any, each input is multiplied by its gain, and its weights were divided by it.
    std::vector<float> gains{};
  };

  // `widths` are those of the parts, or empty for one. A matrix that has to stay wide is one part
  // in float32.
  NarrowMatrix(Precision precision, const kernels::MatrixView& weights, const Ints& widths);

  std::int64_t depth() const { return depth_; }
  std::int64_t columns() const { return columns_; }
  bool is_narrow() const { return parts_[0].weights->format() != kernels::WeightFormat::kFloat32; }
  // Why some or all of it stayed wide.
  const Reason& reason() const { return reason_; }
  // The narrow ones come first. Their weights may be exchanged for equal ones.
  std::vector<Part>& parts() { return parts_; }

  // As kernels::multiply(), or as multiply_sharing_columns() but for whole parts.
  void multiply(const Context& context, const kernels::Product& product,
                bool shares_columns = false) const;

  // Whether all parts are this wide, and adding up their products in order gives what multiply()
  // does.
  bool is_sum_of_parts(std::int64_t width) const;
  // A row of a is as long as that part.
  void multiply_part(const Context& context, kernels::Product product, std::size_t index) const;

 private:
  // The sums of a part that is the same in every row.
  using Shares = std::vector<const float*>;

  void add_parts(const Context& context, const kernels::Product& product, std::size_t first,
                 const Shares& shares) const;

  std::int64_t depth_;
  std::int64_t columns_;
  std::vector<Part> parts_;
  Reason reason_;
};

// A constant that is read as `stack`, in that form. The original cannot be had from it.
struct NarrowConstant {
  NarrowConstant(Precision precision, const Tensor& constant, const MatrixStack& stack,
                 Ints widths);

  DType dtype;
  MatrixStack stack;
  Ints widths;
  std::vector<NarrowMatrix> matrices;  // None, if all have to stay wide.
  Reason reason;
};

}  // namespace fuseline::ops
