#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "passes/extension/traced_pattern.h"

namespace fuseline::passes::scopes {

// The model's values for a pattern's.
struct Occurrence {
  ir::Operands operands;
  std::vector<ir::Value*> results;
};

// How far the searches at one place got.
struct Progress {
  int closeness = -1;  // It grows with each value that is paired.
  int matched = 0;     // Of the values that the pattern computes.
  std::string obstacle;
  std::int64_t steps_left = 0;
};

enum class Rigour : std::uint8_t {
  // The ops and their edges, whatever the types, constants, attributes and bounds. This finds the
  // types to trace the pattern with.
  kOutline,
  kExact,
};

// Calls `accept` for each way in which the pattern's anchor can be `anchor`, until that returns
// true or the steps run out. Sums and products match in any order and grouping. Returns whether one
// was accepted.
bool search(const TracedPattern& pattern, ir::Value* anchor, Rigour rigour, Progress& progress,
            const std::function<bool(const Occurrence&)>& accept);

}  // namespace fuseline::passes::scopes
