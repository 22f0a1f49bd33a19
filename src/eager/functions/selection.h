#pragma once

#include "fuseline/array.h"

// Picking elements of a dense tensor, for the functions that are built on it.
namespace fuseline::eager {

Tensor gather_rows(const Tensor& params, const Tensor& indices);
// The flat positions at which `mask` is not zero.
Tensor true_positions(const Tensor& mask);

}  // namespace fuseline::eager
