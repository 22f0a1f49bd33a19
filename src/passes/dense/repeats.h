#pragma once

#include <optional>

#include "graph/builder.h"

namespace fuseline::passes {

// A tensor that is copies of one row along its second axis from the end, as a query beside each
// item of a history.
struct Repeat {
  // By Tile, BroadcastTo, ConcatV2 or Pack, or by a Tile and a Reshape.
  static std::optional<Repeat> of(const ir::Value& copies);

  // What is copied, as [..., 1, width]. It has the rank of the copies, and their other sizes,
  // except that the first may be 1.
  ir::Operand row(const ir::Builder& builder) const;

  const ir::Value* copies;
  ir::Operand source;
};

}  // namespace fuseline::passes
