#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "ops/axis_map.h"

// Take some calls whose inputs agree on all sizes but the first, which is at least 1, and join the
// inputs on that axis into a batch. Each value in the batch is then related to its values in the
// separate calls in one of a few ways, provided that the batch runs.
namespace fuseline::passes::batching {

// The symbols in the types of a batch.
class Symbols {
 public:
  enum class Kind : std::uint8_t {
    kShared,       // The same size in every call.
    kRows,         // The sum of the calls' sizes: of their rows,
    kEntries,      // of the entries of a sparse or ragged tensor,
    kEvenEntries,  // or of entries of which each row has equally many.
    kLongestRow,   // The size of an axis that is padded to fit.
  };

  // The batch size.
  static ir::Dim rows() { return ir::Dim::symbol(0); }
  ir::Dim add(Kind kind);
  // Of one symbol.
  Kind kind_of(ir::Dim symbol) const { return kinds_[symbol.symbols()[0]]; }

  bool is_shared(ir::Dim size) const;
  // As a shared multiple of a sum of the calls' sizes, if it is one.
  std::optional<ops::Factor> as_sum(ir::Dim size) const;

 private:
  std::vector<Kind> kinds_{Kind::kRows};
};

// Integers that count on from call to call in a batch, and from 0 in a call alone.
struct Numbering {
  enum class Form : std::uint8_t {
    kPositions,  // Each is one of its own call's.
    kLengths,    // How many each row has. These need no shifting.
    kLimits,     // Where each row's end.
    kSplits,     // A 0, and then the limits.
    kStarts,     // Some of the splits.
  };

  Form form;
  ir::Dim of;    // The rows or entries that they count.
  ir::Dim rows;  // For lengths, limits and splits: those that there is one for.
  int column = ops::AxisMap::kEveryColumn;
  bool is_trimmed = false;  // The empty rows at the end are left out.
};

// An axis that may be longer in the batch than in a call alone.
struct Padding {
  int axis;
  Tensor value;  // What is added, with size 1 on that axis and the rows'. Undefined if unknown.
};

struct Dependence {
  enum class Kind : std::uint8_t {
    kMixed,    // In no known way.
    kShared,   // It is the same in all.
    kRows,     // It is those joined, along the factor `rows`.
    kSizes,    // It is a few integers that come from sizes, which the type's `elements` tell.
    kOffsets,  // It is a vector that only `numbering` tells.
    kEvery,    // It is a bool that holds only if it holds in each.
  };

  Kind kind = Kind::kMixed;
  ir::Type type;  // In the batch.
  ops::Factor rows;
  std::optional<Numbering> numbering;
  std::optional<Padding> padding;
  // It is the same all along the rows' axis, so it lines up with any order of factors.
  bool is_uniform = false;
  // Squeeze made it, and a call of one row has a scalar for this vector, or no size for its shape.
  bool may_be_squeezed = false;
  // The unknown `elements` of kSizes are not known to be shared.
  bool hides_sizes = false;
  const ir::Node* mixed_by = nullptr;

  bool is(Kind other) const { return kind == other; }
  bool needs_shifting() const { return numbering && numbering->form != Numbering::Form::kLengths; }
  // Rows, and nothing else to allow for.
  bool is_plain() const {
    return is(Kind::kRows) && !needs_shifting() && !padding && !may_be_squeezed;
  }

  // Completes the type from the rest, and gives its unknown sizes symbols. Becomes mixed if the two
  // disagree, as when an op needs one batch size.
  void settle(Symbols& symbols);
};

using Dependences = std::vector<Dependence>;

}  // namespace fuseline::passes::batching
