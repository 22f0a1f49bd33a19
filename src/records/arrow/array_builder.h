#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fuseline/tensor.h"
#include "records/arrow/c_interface.h"

namespace fuseline::records {

// An Arrow array and its type, for a consumer to take over.
struct ExportedArray {
  Owned<ArrowSchema> type;
  Owned<ArrowArray> data;
};

// Builds an Arrow array whose items are values, or lists of them nested `depth` deep. Lists and
// text have 64-bit offsets, and the 16-bit floats become float32. Text is binary unless all of it
// is UTF-8.
class ArrayBuilder {
 public:
  ArrayBuilder(DType dtype, int depth);

  int depth() const { return static_cast<int>(list_offsets_.size()); }

  // Adds lists at one level, 0 being the outermost, whose items are added to the next.
  void add_lists(int level, std::int64_t count, std::int64_t length_of_each);
  // Adds `count` items of this shape at a level, with the values from element `first` of `tensor`.
  void add_dense(int level, std::int64_t count, std::span<const std::int64_t> shape,
                 const Tensor& tensor, std::int64_t first);
  void add_null();

  ExportedArray finish(const std::string& name) &&;

 private:
  void add_values(const Tensor& tensor, std::int64_t first, std::int64_t count);

  DType dtype_;
  std::vector<std::vector<std::int64_t>> list_offsets_;
  std::vector<std::int64_t> nulls_;
  std::int64_t value_count_ = 0;
  std::vector<std::uint8_t> values_;
  std::vector<std::int64_t> text_offsets_{0};
  bool is_utf8_ = true;
};

// The struct array that Arrow takes as a record batch.
ExportedArray record_batch(std::vector<ExportedArray> columns, std::int64_t rows);

}  // namespace fuseline::records
