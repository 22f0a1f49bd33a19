#include "runtime/context_inputs.h"

#include <algorithm>

#include "core/check.h"
#include "runtime/batch_rows.h"

namespace fuseline::runtime {
namespace {

const CompositeSpec* composite_with(const Signature& signature, const std::string& part) {
  for (const CompositeSpec& composite : signature.composite_inputs) {
    if (std::ranges::count(composite.parts, part) > 0) return &composite;
  }
  return nullptr;
}

// Absent if this input does not tell. The model refuses one that is malformed.
std::optional<std::int64_t> rows_told_by(const Signature& signature, const TensorSpec& input,
                                         const Tensor& given) {
  if (given.rank() == 0) return std::nullopt;
  const CompositeSpec* composite = composite_with(signature, input.key);
  if (composite == nullptr) {
    const bool is_fixed = input.shape && (input.shape->empty() || input.shape->front() >= 0);
    return is_fixed ? std::nullopt : std::optional(given.dim(0));
  }
  if (given.size() == 0 || composite->parts.size() < 2) return std::nullopt;
  if (composite->kind == CompositeSpec::Kind::kRagged) {
    return input.key == composite->parts[1] ? std::optional(given.size() - 1) : std::nullopt;
  }
  if (input.key != composite->parts.back() || given.dtype() != DType::kInt64) return std::nullopt;
  return std::max<std::int64_t>(given.data<std::int64_t>()[0], 0);
}

// For inputs whose sizes are all fixed. 1 if they differ.
std::int64_t common_first_size(const TensorMap& inputs) {
  std::optional<std::int64_t> size;
  for (const auto& [key, given] : inputs) {
    if (given.rank() == 0) continue;
    if (size && *size != given.dim(0)) return 1;
    size = given.dim(0);
  }
  return size.value_or(1);
}

}  // namespace

std::int64_t rows_of_inputs(const Signature& signature, const TensorMap& inputs) {
  const TensorSpec* teller = nullptr;
  std::int64_t rows = 1;
  for (const TensorSpec& input : signature.inputs) {
    const auto given = inputs.find(input.key);
    if (given == inputs.end()) continue;
    const std::optional<std::int64_t> own = rows_told_by(signature, input, given->second);
    if (!own) continue;
    FL_CHECK(teller == nullptr || *own == rows,
             "a context needs inputs with equally many rows, but '{}' has {} and '{}' has {}",
             teller->key, rows, input.key, *own);
    teller = &input;
    rows = *own;
  }
  return teller != nullptr ? rows : common_first_size(inputs);
}

Tensor repeat_context(const Signature& signature, const TensorSpec& input, const Tensor& row,
                      std::int64_t rows) {
  FL_CHECK(composite_with(signature, input.key) == nullptr,
           "context '{}': a sparse or ragged input must be given for every row", input.key);
  FL_CHECK(row.dtype() == input.dtype, "context '{}': expected the dtype {}, found {}", input.key,
           input.dtype, row.dtype());
  if (input.shape && input.shape->empty()) return row;
  Shape shape = row.shape();
  if (!input.shape || shape.rank() != std::ssize(*input.shape)) shape.insert(0, 1);
  if (input.shape) {
    PartialShape one_row = input.shape;
    one_row->front() = 1;
    FL_CHECK(is_compatible(one_row, shape),
             "context '{}': expected one row of the shape {}, found {}", input.key,
             to_string(input.shape), row.shape());
    if (input.shape->front() >= 0) rows = input.shape->front();
  }
  return repeat_row(Context(), row.reshaped(std::move(shape)),
                    {.kind = ir::RowLayout::Kind::kCopies}, rows);
}

}  // namespace fuseline::runtime
