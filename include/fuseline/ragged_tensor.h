#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuseline/composite_tensor.h"
#include "fuseline/sparse_tensor.h"
#include "fuseline/tensor.h"
#include "fuseline/value.h"

namespace fuseline {

namespace eager {
struct RaggedParts;
}

// A tensor whose rows differ in length: flat values, cut into rows once for each ragged dimension.
// It is a cheap handle. Every factory checks its partition, and throws kInvalidArgument. In a
// trace, that happens in each call of the function, and a member that gives a size as a number
// throws if the size is not known: row_lengths() and bounding_sizes() give tensors.
class RaggedTensor : public CompositeTensor {
 public:
  struct FromTensorOptions {
    // Of each row, or a list of those for each ragged dimension. Give this or `padding`, not both.
    Value lengths{};
    Value padding{};  // Dropped from the end of each row.
    int ragged_rank = 1;
  };

  // `values` is a dense or a ragged tensor.
  static RaggedTensor from_row_splits(const Value& values, const Value& row_splits);
  static RaggedTensor from_row_lengths(const Value& values, const Value& row_lengths);
  static RaggedTensor from_value_rowids(const Value& values, const Value& value_rowids,
                                        const Value& nrows = {});
  static RaggedTensor from_uniform_row_length(const Value& values, const Value& uniform_row_length,
                                              const Value& nrows = {});
  static RaggedTensor from_tensor(const Value& tensor);
  static RaggedTensor from_tensor(const Value& tensor, const FromTensorOptions& options);
  // Of rank 2, in row-major order, and with no gaps in its rows.
  static RaggedTensor from_sparse(const SparseTensor& st_input);

  DType dtype() const;
  // -1 for each ragged dimension, and in a trace for each size that is not known.
  Shape shape() const;
  // The smallest dense shape that holds it, and the same as an int64 vector.
  Shape bounding_shape() const;
  Tensor bounding_sizes() const;
  int rank() const;
  int ragged_rank() const;
  std::int64_t nrows() const;

  // The rows joined: a RaggedTensor of one ragged dimension less, or a Tensor.
  Value values() const;
  const Tensor& flat_values() const;
  Tensor row_splits() const;
  // From the outermost in.
  std::vector<Tensor> nested_row_splits() const;
  Value row_lengths(int axis = 1) const;
  Tensor value_rowids() const;
  std::optional<std::int64_t> uniform_row_length() const;

  RaggedTensor with_values(const Value& new_values) const;
  RaggedTensor with_flat_values(const Value& new_values) const;
  RaggedTensor with_row_splits_dtype(DType dtype) const;

  // Padded with `default_value`, or zeros, and cut or padded to `shape` where that is not -1.
  Tensor to_tensor(const Value& default_value = {}, const PartialShape& shape = {}) const;
  SparseTensor to_sparse() const;

  std::string type_name() const override { return "RaggedTensor"; }

  // The representation, which is opaque outside the library.
  explicit RaggedTensor(std::shared_ptr<const eager::RaggedParts> parts);
  const eager::RaggedParts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const eager::RaggedParts> parts_;
};

}  // namespace fuseline
