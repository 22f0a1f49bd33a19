#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"

// Indices, and the gathers that read by them. Each gives null for anything else.
namespace fuseline::passes {

constexpr bool is_index(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

// `value` before any casts between int32 and int64. For row numbers, which fit both.
ir::Operand before_index_casts(ir::Operand value);
// The same, for only those casts that are proved to change no element.
ir::Operand before_exact_casts(ir::Operand value);

// The limit in range(0, limit).
ir::Operand range_limit(const ir::Value& value);
// The same for a range that has been folded into a constant, of any shape.
std::optional<std::int64_t> constant_count(const ir::Value& value);

// source[positions], along the first axis.
struct Gathered {
  ir::Operand source;
  ir::Operand positions;

  explicit operator bool() const { return static_cast<bool>(source); }
};
Gathered as_gather(ir::Operand value);

}  // namespace fuseline::passes
