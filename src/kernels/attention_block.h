#pragma once

#include <cstdint>

#include "kernels/attention_keys.h"

// Attention for a few queries of one head. Each query has a lane, so the softmax needs no sum
// across a vector, and keys and values are read where they lie, at any width.
namespace fuseline::kernels {

struct QueryBlock {
  std::int64_t count = 0;
  std::int64_t depth = 0;
  std::int64_t width = 0;
  float scale = 1;
  ConstRows query;
  ConstRows key;
  ConstRows value;
  MutableRows result;
  // For each lane: the depth, the width, and the length of the plan's padded list.
  float* scratch = nullptr;
};

// How many lanes a block has that takes as many of these queries as it can.
std::int64_t lanes_for_queries(std::int64_t count);

// Returns false, with nothing written, if the keys that the plan leaves out may matter after all.
bool attend_block(const QueryBlock& block, const KeyPlan& plan);

}  // namespace fuseline::kernels
