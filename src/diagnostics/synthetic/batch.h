#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/internal.h"
#include "fuseline/model.h"

namespace fuseline::diagnostics {

using internal::FieldHints;
using internal::InputHints;

// One input to generate.
struct SyntheticInput {
  TensorSpec spec;
  InputHints hints;
  // Of a ragged input: for row splits, how many lie outside them; for values, how many there are.
  int depth = 0;
};

// One guess at what a model accepts.
struct Style {
  std::int64_t rows = 1;
  std::int64_t length = 1;  // Every other dynamic dimension.
  bool is_uneven = false;   // Rows differ in length, though the last has all of it.
  bool has_empty_rows = false;
  bool has_single_items = false;  // A sparse or ragged row holds one item at most.
  bool is_tame = false;           // See Elements.
  bool is_batch_major = false;    // Whatever the loops suggest.
};

struct Batch {
  TensorMap inputs;
  bool has_sequences = false;  // Whether Style::length shaped a dense input, a text or a list.
  bool has_items = false;      // Whether it has sparse or ragged rows.
  bool is_uneven = false;      // Whether anything tells the model that rows differ in length.
};

// All inputs share one length for each row, so ids, weights, masks and lengths agree.
Batch make_batch(std::span<const SyntheticInput> inputs, const Style& style, std::uint64_t seed);

}  // namespace fuseline::diagnostics
