#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "ops/embedding/narrow_table.h"
#include "ops/tables/table.h"

namespace fuseline::passes {

// Narrows hash tables of vectors. A lookup becomes one in a table of row numbers, which shares the
// keys, and a gather from a Widen whose last row is the default.
class HashTableNarrower {
 public:
  explicit HashTableNarrower(Precision precision) : precision_(precision) {}

  // Whether this constant's graph only looks keys up in it, with defaults that can be such a row.
  bool can_replace(const ir::Value& handle) const;
  // Returns false if the table stays wide.
  bool replace(ir::Value& handle, bool frees_values);

 private:
  struct WithDefault {
    Tensor row;
    ops::NarrowTable table;
  };
  struct Narrowed {
    Tensor original;    // Its handle, which keeps its address.
    Tensor numbered{};  // Undefined if it stays wide.
    std::vector<WithDefault> tables{};
  };

  ops::NarrowTable ending_with(const Tensor& row, Narrowed& narrowed);

  Precision precision_;
  WeightArena arena_;
  std::map<const ops::Table*, Narrowed> narrowed_;
};

}  // namespace fuseline::passes
