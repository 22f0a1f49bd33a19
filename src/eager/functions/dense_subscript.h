#pragma once

#include <span>

#include "fuseline/array.h"

namespace fuseline::eager {

// StridedSlice marks each part of a key with one bit.
constexpr int kMostSubscripts = 32;

// tensor[key]
Tensor dense_subscript(const Tensor& tensor, std::span<const Subscript> key);

}  // namespace fuseline::eager
