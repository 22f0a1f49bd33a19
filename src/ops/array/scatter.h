#pragma once

#include <cstdint>
#include <span>

#include "fuseline/tensor.h"

namespace fuseline::ops {

enum class Combine : std::uint8_t { kReplace, kAdd, kSubtract, kMultiply, kDivide, kMin, kMax };

// Combines row i of `updates` into row rows[i] of `target`, in order. A row is what each index gets
// of `updates`, and a negative one is left out. The caller keeps the others in bounds, and gives
// both tensors one dtype. It also keeps integers from being divided by 0.
void scatter_rows(Combine combine, const Tensor& updates, std::span<const std::int64_t> rows,
                  Tensor& target);

}  // namespace fuseline::ops
