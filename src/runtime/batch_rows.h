#pragma once

#include <cstdint>

#include "core/context.h"
#include "graph/row_plan.h"

// Between the value of a batch and the values of its rows.
namespace fuseline::runtime {

// The batch of `rows` equal rows. Strings still point to the text of `one`.
Tensor repeat_row(const Context& context, const Tensor& one, const ir::RowLayout& layout,
                  std::int64_t rows);

// What repeat_row() would turn into `batch`, bit for bit. Undefined if there is no such tensor, and
// that shows at the first difference.
Tensor common_row(const Context& context, const Tensor& batch, const ir::RowLayout& layout,
                  std::int64_t rows);

// A tensor with no elements, of the shape that a value of `from` rows would have with `to`.
Tensor shape_with_rows(const Tensor& value, const ir::RowLayout& layout, std::int64_t from,
                       std::int64_t to);

// Some of the `total` rows of a batch.
struct RowRange {
  std::int64_t first;
  std::int64_t count;
  std::int64_t total;
};

// For a layout of copies. `batch` is allocated by the first write.
Tensor read_rows(const Context& context, const Tensor& batch, const ir::RowLayout& layout,
                 RowRange range);
void write_rows(const Context& context, const Tensor& rows, const ir::RowLayout& layout,
                RowRange range, Tensor& batch);

}  // namespace fuseline::runtime
