#pragma once

#include <optional>
#include <string_view>

#include "fuseline/value.h"

namespace fuseline::linalg {

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  std::optional<DType> output_type{};  // The dtype to multiply in.
  std::string_view name{};
};

// The product over the last two axes. The others broadcast.
Value matmul(const Value& a, const Value& b, const MatMulOptions& options = {});

// Sums products of dense tensors over the labels that the output lacks, as in "ij,jk->ik".
Value einsum(std::string_view equation, const Value::List& inputs);

}  // namespace fuseline::linalg

namespace fuseline {

using linalg::einsum;
using linalg::matmul;

}  // namespace fuseline
