#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"
#include "passes/simplify/parts.h"

namespace fuseline::passes::scopes {

// What a value is computed as, whichever way a library has spelled that.
struct Expression {
  enum class Kind : std::uint8_t {
    kGiven,    // An argument or a constant.
    kSum,      // AddV2, AddN or BiasAdd.
    kProduct,  // Mul, a small power, or a division by a number.
    kMatMul,   // Also a batch of them, tensordot's reshapes around one, and such an einsum.
    kPart,     // A slice, or one result of a split.
    kReshape,  // Also ExpandDims, Squeeze, and a slice that only adds axes.
    kOther,
  };

  Kind kind = Kind::kGiven;
  // Of a part or a reshape, only the tensor.
  ir::Operands operands{};
  bool transposes_a = false;
  bool transposes_b = false;
  std::optional<simplify::Part> part{};  // If its bounds are known.
};

// It may add a constant to the value's graph.
Expression expression_of(const ir::Value& value);

}  // namespace fuseline::passes::scopes
