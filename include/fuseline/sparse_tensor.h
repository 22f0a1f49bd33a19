#pragma once

#include <string>

#include "fuseline/composite_tensor.h"
#include "fuseline/tensor.h"
#include "fuseline/value.h"

namespace fuseline {

// A tensor given by its entries: `indices` [n, rank] and `dense_shape` [rank], both int64, and
// `values` [n].
class SparseTensor : public CompositeTensor {
 public:
  // Throws kBadValue if the parts do not fit each other. The coordinates themselves are checked by
  // the functions that read them. `known_shape` says what is known of a `dense_shape` that is
  // traced.
  SparseTensor(const Value& indices, const Value& values, const Value& dense_shape,
               const PartialShape& known_shape = {});

  const Tensor& indices() const { return indices_; }
  const Tensor& values() const { return values_; }
  const Tensor& dense_shape() const { return dense_shape_; }
  DType dtype() const { return values_.dtype(); }
  // In a trace, these have -1 for each size that is not known, and the first two throw if the rank
  // is not.
  Shape shape() const;
  int rank() const { return shape().rank(); }
  PartialShape known_shape() const;

  SparseTensor with_values(const Value& new_values) const;

  std::string type_name() const override { return "SparseTensor"; }

 private:
  Tensor indices_;
  Tensor values_;
  Tensor dense_shape_;
  PartialShape traced_shape_;
};

}  // namespace fuseline
