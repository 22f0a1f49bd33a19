#pragma once

#include <memory>

#include "kernels/matmul.h"
#include "ops/op.h"
#include "ops/weights/narrow_matrix.h"
#include "ops/weights/packed_constant.h"

namespace fuseline::ops {

// Of a float32 x, of any rank, times a matrix.
Type type_of_product(const Type& x, const Type& matrix);

// The matrices that a product multiplies by: packed, narrowed, or none. It owns nothing.
struct ProductWeights {
  const kernels::PackedWeights* packed = nullptr;
  const NarrowMatrix* narrow = nullptr;  // The first of the stack.

  explicit operator bool() const { return packed != nullptr || narrow != nullptr; }
  std::int64_t depth() const { return packed != nullptr ? packed->depth() : narrow->depth(); }
  std::int64_t columns() const { return packed != nullptr ? packed->columns() : narrow->columns(); }

  // As kernels::multiply().
  void multiply(const Context& context, const kernels::Product& product) const {
    if (packed != nullptr) return kernels::multiply(context, product, *packed);
    narrow[product.b_index].multiply(context, product);
  }
};

// The right operand of an op's products. If it is a floating constant it is packed at load, and the
// tensor that the op is given for it has no elements.
class ProductOperand {
 public:
  // For operand `index`, a constant that is read as `stack`.
  void lower(const OperandTypes& in, int index, const MatrixStack& stack, WeightPacker& packer);
  // For an operand that the op needs to be a float32 matrix. It need not be a constant.
  void lower_matrix(const OperandTypes& in, int index, WeightPacker& packer);

  // The same in lossless_format(), for an op that reads it only through weights().
  void lower_matrix_compactly(const OperandTypes& in, int index, WeightPacker& packer);

  // As the first two, but at the load's precision. The op then reads the operand through weights()
  // or weights_as() alone, and only as this stack. `parts` are as for WeightPacker::narrow().
  void narrow_or_lower(const OperandTypes& in, int index, const MatrixStack& stack,
                       WeightPacker& packer, const Ints& parts = {});
  void narrow_or_lower_matrix(const OperandTypes& in, int index, WeightPacker& packer,
                              const Ints& parts = {});

  // Exactly or not.
  bool is_packed() const { return packed_ != nullptr || narrowed_ != nullptr; }
  bool is_narrow() const { return narrowed_ != nullptr; }
  ProductWeights weights() const {
    if (narrowed_) return {.narrow = narrowed_->matrices.data()};
    return {packed_->weights.get()};
  }
  // None, unless it was packed as this stack.
  ProductWeights weights_as(const MatrixStack& stack) const {
    return narrowed_ && narrowed_->stack == stack ? weights() : ProductWeights{packed_as(stack)};
  }
  // Null unless it was packed as this stack.
  const kernels::PackedWeights* packed_as(const MatrixStack& stack) const {
    return packed_ && packed_->stack == stack ? packed_->weights.get() : nullptr;
  }
  // The operand with its elements, which is slow if it was packed.
  Tensor elements(const Tensor& given) const;

  // For lower_matrix(). Unless it was packed at load, it is packed into `scratch`.
  const kernels::PackedWeights& matrix(const Tensor& given, kernels::PackedWeights& scratch) const;
  ProductWeights weights(const Tensor& given, kernels::PackedWeights& scratch) const {
    return narrowed_ ? weights() : ProductWeights{&matrix(given, scratch)};
  }

 private:
  std::shared_ptr<const PackedConstant> packed_;
  std::shared_ptr<const NarrowConstant> narrowed_;
};

}  // namespace fuseline::ops
