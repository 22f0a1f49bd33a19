#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "records/json_tensor_writer.h"

// A model's outputs as rows see them: a ragged output is one, and not its dense parts.
namespace fuseline::records {

// For a ragged output, the dtype and shape are those of its flat values.
struct RowOutput : TensorSpec {
  std::vector<std::string> parts{};  // The keys of the values, and of any row splits.
  // False for a part of a sparse tensor, even if its first size is the number of rows by chance.
  bool may_have_rows = true;
};

// Sorted by key. A ragged output is whole if all its parts are among `outputs`.
std::vector<RowOutput> row_outputs(const Signature& signature, std::span<const TensorSpec> outputs);

// What one call gave for such an output.
struct OutputValue {
  // Throws if the row splits do not fit the values.
  OutputValue(const RowOutput& output, const TensorMap& tensors);

  int rank() const { return static_cast<int>(row_splits.size()) + values.rank(); }
  // How many lists there are at a level, 0 being the outermost. Not for a scalar.
  std::int64_t rows(std::size_t level = 0) const {
    return level < row_splits.size() ? std::ssize(row_splits[level]) - 1 : values.dim(0);
  }
  void write_row(JsonWriter& json, std::int64_t row, const JsonStyle& style = {},
                 std::size_t level = 0) const;

  Tensor values;
  std::vector<std::vector<std::int64_t>> row_splits;  // From the outermost in.
};

}  // namespace fuseline::records
